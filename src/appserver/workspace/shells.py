"""The user's shell, and the environment that logging in to it gives."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

from appserver.runtime import log
from appserver.workspace.process import Processes

if TYPE_CHECKING:
    from appserver.runtime.app import App

POSIX_SHELLS = ("bash", "zsh", "sh", "dash")
_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
_STARTUP_FILES = {"bash": "$HOME/.bashrc", "zsh": "${ZDOTDIR:-$HOME}/.zshrc"}
_LOGIN_SECONDS = 10
_OF_THAT_SHELL = ("PWD", "OLDPWD", "SHLVL", "_")


def find_shell(wanted: str | None = None) -> str | None:
    """Only the name of `wanted` counts: a path of the model's choosing could be any program."""
    own, name = os.environ.get("SHELL", ""), os.path.basename(wanted or "")
    paths = [own, *(f"{folder}/{each}" for each in POSIX_SHELLS for folder in _FOLDERS)]
    names = {name} & {*POSIX_SHELLS} if wanted else POSIX_SHELLS
    return next((path for path in paths if os.path.basename(path) in names and os.access(path, os.X_OK)), None)


class Environments:
    """A login can take a hundred times as long as a command, so each shell logs in once."""

    def __init__(self, app: App) -> None:
        self._app = app
        self.own = dict(os.environ)
        self._logins: dict[str, asyncio.Task[dict[str, str]]] = {}

    async def after_login(self, shell: str) -> dict[str, str]:
        if shell not in self._logins:
            self._logins[shell] = self._app.spawn(self._log_in(shell))
        return await asyncio.shield(self._logins[shell])

    async def _log_in(self, shell: str) -> dict[str, str]:
        startup = _STARTUP_FILES.get(os.path.basename(shell))
        script = f'[ -r "{startup}" ] && . "{startup}"; ' if startup else ""
        # What the startup files print comes before the two NULs. The third says that the list is whole.
        argv = [shell, "-lc", script + r"printf '\0\0'; /usr/bin/env -0; printf '\0'"]
        child = self._app.get(Processes).spawn(argv, cwd="/", env=self.own, merged=True, marked=True, no_input=True)
        listing = output = b""
        try:
            async with asyncio.timeout(_LOGIN_SECONDS):
                while not listing.endswith(b"\0\0") and (chunk := await child.stdout.read()):
                    output = (output + chunk)[-(4 << 20) :]
                    listing = output.partition(b"\0\0")[2]
                # Killing it now would end the agents that its startup files have started.
                await child.wait()
        except TimeoutError:
            listing = b""
        finally:
            await child.aclose()
        if not listing.endswith(b"\0\0"):
            log.warning("the login shell did not give its environment, so commands get the server's", shell=shell)
            return self.own
        pairs = (os.fsdecode(entry).partition("=") for entry in listing.split(b"\0"))
        return {name: value for name, equals, value in pairs if name and equals and name not in _OF_THAT_SHELL}
