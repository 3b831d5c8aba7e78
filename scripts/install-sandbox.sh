#!/bin/sh
# Installs bubblewrap where the system's package manager allows. macOS has its sandbox built in.
[ "$(uname)" = Linux ] || exit 0
command -v bwrap >/dev/null && exit 0

[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing bubblewrap, which sandboxes the agent's commands."
if command -v apt-get >/dev/null; then $sudo apt-get update -qq; $sudo apt-get install -qq -y bubblewrap
elif command -v dnf >/dev/null; then $sudo dnf install -q -y bubblewrap
elif command -v pacman >/dev/null; then $sudo pacman -S --noconfirm bubblewrap
elif command -v zypper >/dev/null; then $sudo zypper -n install bubblewrap
elif command -v apk >/dev/null; then $sudo apk add bubblewrap
fi
command -v bwrap >/dev/null || echo "bubblewrap is not installed: commands will ask for approval or fail until it is." >&2
