"""The client's end of JSON-RPC, which `Client` and the test driver share."""

from __future__ import annotations

import asyncio
import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.client.links import Link

Json = dict[str, Any]


class Endpoint(ABC):
    def __init__(self, link: Link) -> None:
        self.link = link
        self._ids = itertools.count(1)
        self._reader = asyncio.create_task(self._read())

    @abstractmethod
    async def _take(self, messages: list[Any]) -> None:
        """Takes what the server sent. Nothing more is read until this returns."""

    @abstractmethod
    def _ended(self) -> None:
        """Nothing more will arrive."""

    @abstractmethod
    async def request(self, method: str, params: Any = None) -> Any:
        """The result of a method. Raises RpcError when the server refuses."""

    async def _read(self) -> None:
        try:
            while lines := await self.link.read():
                await self._take([orjson.loads(line) for line in lines])
        finally:
            self._ended()

    def _write(self, message: Json) -> None:
        self.link.write(orjson.dumps(message, os.fspath, option=orjson.OPT_APPEND_NEWLINE))

    def send(self, method: str, params: Any = None) -> int:
        """Sends a request without waiting, and gives its id."""
        request_id = next(self._ids)
        self._write({"id": request_id, "method": method} | ({} if params is None else {"params": params}))
        return request_id

    def reply(self, request: Json, result: Any) -> None:
        self._write({"id": request["id"], "result": result})

    async def _shake_hands(self, name: str, version: str, capabilities: Mapping[str, Any]) -> Any:
        params = {
            "clientInfo": {"name": name, "version": version},
            "capabilities": {"experimentalApi": True, **capabilities},
        }
        result = await self.request("initialize", params)
        self._write({"method": "initialized"})
        return result

    async def aclose(self) -> None:
        """Hangs up, and reads what is left."""
        await self.link.aclose()
        await self._reader


def result_of(response: Json) -> Any:
    if error := response.get("error"):
        raise RpcError(error["message"], error["code"], error.get("data"))
    return response["result"]


def user_input(prompt: str | list[Any]) -> list[Any]:
    return [{"type": "text", "text": prompt}] if isinstance(prompt, str) else prompt
