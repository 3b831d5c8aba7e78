"""Requests to the backend's plugin service."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit

from appserver.account.backend import Backend, BackendError
from appserver.extensions.archives import MAX_PACKED_BYTES
from appserver.extensions.documents import Json, listed, string, table
from appserver.extensions.plugins.remote.items import check_remote_id
from appserver.protocol.errors import RpcError
from appserver.runtime.http import Http, HttpError, Reply

if TYPE_CHECKING:
    from appserver.runtime.app import App

MAX_PAGES = 200
_PAGE_SIZE = 200
_MAX_REDIRECTS = 5
PRODUCT_HEADER = {"oai-product-sku": "codex"}


class Service:
    """For one `purpose`, which completes "failed to ..."."""

    def __init__(self, app: App, purpose: str) -> None:
        self.app, self.purpose, self.backend = app, purpose, app.get(Backend)
        if not self.backend.signed_in:
            raise RpcError(f"{purpose}: chatgpt authentication required for remote plugin catalog")

    def failure(self, cause: str) -> BackendError:
        return BackendError(self.purpose, cause)

    async def call(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        options = {"query": {k: v for k, v in query.items() if v is not None}, "json": body, "headers": PRODUCT_HEADER}
        try:
            return await self.backend.json(method, path, purpose=self.purpose, **options)
        except BackendError as error:
            raise (RpcError(error.message) if error.status == 404 else error) from None

    async def page(self, path: str, **query: Any) -> tuple[list[Json], str | None]:
        answer = table(await self.call("GET", f"/ps/plugins/{path}", **query))
        # Taken for an empty list, such an answer would uninstall everything.
        if not isinstance(answer.get("plugins"), list):
            raise self.failure("the answer has no list of plugins")
        following = string(table(answer.get("pagination")).get("next_page_token"))
        return list(map(table, listed(answer["plugins"]))), following or None

    async def all(self, path: str, **query: Any) -> list[Json]:
        items: list[Json] = []
        token = None
        for _ in range(MAX_PAGES):
            page, token = await self.page(path, limit=_PAGE_SIZE, pageToken=token, **query)
            items += page
            if not token:
                return items
        raise self.failure(f"the list has more than {MAX_PAGES} pages")

    async def installed(self, scope: str | None = None) -> dict[str, Json]:
        return {str(item.get("id")): item for item in await self.all("installed", scope=scope)}

    async def item(self, remote_id: str, *, download: bool = False) -> Json:
        path = f"/ps/plugins/{check_remote_id(remote_id)}"
        return table(await self.call("GET", path, includeDownloadUrls="true" if download else None))

    async def transfer(
        self, method: str, url: object, headers: dict[str, str], body: bytes | None = None, what: str = "bundle"
    ) -> Reply:
        """To or from the storage that the backend names, which gets none of the account's credentials."""
        address = string(url) or ""
        for _ in range(_MAX_REDIRECTS):
            try:
                if not address.startswith("https://") and urlsplit(address)[:2] != urlsplit(self.backend.url)[:2]:
                    raise self.failure(f"the backend gave no https URL for the {what}")
                reply = await self.app.get(Http).fetch(method, address, headers, body, MAX_PACKED_BYTES)
                if not (300 <= reply.status < 400 and (location := reply.header("location"))):
                    break
                address = urljoin(address, location)
            except (HttpError, ValueError) as error:
                raise self.failure(f"the {what}'s transfer failed: {error}") from None
        if not reply.ok:
            raise self.failure(f"the {what}'s transfer failed with status {reply.status}")
        return reply
