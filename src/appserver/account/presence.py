"""Who is signed in, asked on paths that must import nothing for those who are not."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from appserver.account.app_tools import StoredAppTools
from appserver.account.remote_plugins import RemotePluginsOwner

if TYPE_CHECKING:
    from appserver.account.session import Session
    from appserver.runtime.app import App


def follow(app: App, session: Session | None) -> None:
    """Tells all that is stored for an account who is signed in."""
    app.get(StoredAppTools).follow(session)
    app.get(RemotePluginsOwner).follow(session)


def signed_in(app: App) -> Session | None:
    # Credentials that are in neither the file nor the environment are in their module's memory.
    is_possible = "appserver.account.credentials" in sys.modules or "OPENAI_API_KEY" in os.environ
    if not is_possible and not os.access(f"{app.home}/auth.json", os.F_OK):
        follow(app, None)
        return None
    from appserver.account.credentials import Credentials

    return app.get(Credentials).current()
