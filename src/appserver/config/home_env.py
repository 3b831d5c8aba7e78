"""$CODEX_HOME/.env, where users keep the keys that an IDE's environment lacks."""

import os

from appserver.runtime.home import default_home


def load_home_env() -> None:
    """Changes this process's environment, so only the command line calls it, and no embedded server does."""
    path = os.path.join(default_home(), ".env")
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return
    from dotenv import dotenv_values

    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for name, value in dotenv_values(stream=file).items():
            # The file does not get to move the home folder or the sign-in service.
            if (
                value is not None
                and not name.upper().startswith("CODEX_")
                and "\0" not in name + value
                and "=" not in name
            ):
                os.environ[name] = value
