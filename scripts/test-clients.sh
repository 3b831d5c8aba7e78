#!/bin/sh
# Runs unmodified clients of Codex against this server. The tests install the npm packages that they need.
set -eu
cd "$(dirname "$0")/.."
sh scripts/install-package.sh tmux tmux
exec .venv/bin/pytest --quiet tests/clients "$@"
