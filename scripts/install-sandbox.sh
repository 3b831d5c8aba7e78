#!/bin/sh
# Installs bubblewrap, which sandboxes the agent's commands. macOS has its sandbox built in.
[ "$(uname)" = Linux ] || exit 0
sh "$(dirname "$0")/install-package.sh" bwrap bubblewrap ||
    echo "Without bubblewrap, commands will ask for approval or fail." >&2
