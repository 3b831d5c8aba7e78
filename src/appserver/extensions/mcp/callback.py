"""Where an OAuth login returns to. The same as in Codex, so that a client registered for one works for both."""

from __future__ import annotations

import base64
import hashlib
from typing import TYPE_CHECKING
from urllib.parse import urldefrag, urlsplit

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.extensions.mcp.oauth import Authority
    from appserver.extensions.mcp.spec import ServerSpec


def callback_url(config: Config, spec: ServerSpec, authority: Authority | None, *, registered: bool) -> str:
    """Unless the authority names itself in its answers, the path must tell servers apart (RFC 9700, section 4.4)."""
    own: str | None = spec.table.get("oauth", {}).get("callback_url")
    shared: str = config.get("mcp_oauth_callback_url", default="http://127.0.0.1/callback")
    if authority and authority.metadata.authorization_response_iss_parameter_supported and (own or not registered):
        return own or shared
    digest = hashlib.sha256(urldefrag(spec.url if urlsplit(spec.url).path else f"{spec.url}/").url.encode()).digest()
    ending = f"/{base64.urlsafe_b64encode(digest[:9]).decode()}"
    url = urlsplit(own if own and (not registered or urlsplit(own).path.endswith(ending)) else shared)
    return url._replace(path=url.path.removesuffix(ending).removesuffix("/") + ending).geturl()
