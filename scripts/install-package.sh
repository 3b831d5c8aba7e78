#!/bin/sh
# Usage: install-package.sh PROGRAM PACKAGE. Installs PACKAGE with the system's package manager if PROGRAM is missing.
command -v "$1" >/dev/null && exit 0

[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing $2."
if command -v apt-get >/dev/null; then $sudo apt-get update -qq; $sudo apt-get install -qq -y "$2"
elif command -v dnf >/dev/null; then $sudo dnf install -q -y "$2"
elif command -v pacman >/dev/null; then $sudo pacman -S --noconfirm "$2"
elif command -v zypper >/dev/null; then $sudo zypper -n install "$2"
elif command -v apk >/dev/null; then $sudo apk add "$2"
elif command -v brew >/dev/null; then brew install "$2"
fi
command -v "$1" >/dev/null || { echo "Could not install $2." >&2; exit 1; }
