"""A session with one server, on the official SDK. Results stay the plain JSON that the server sent."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

import mcp_types
from mcp.client.session import ClientSession
from mcp.shared.dispatcher import Dispatcher, OnRequest, ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import TypeAdapter

from appserver.extensions.mcp.elicitation import form_modes
from appserver.extensions.mcp.http import http_dispatcher
from appserver.extensions.mcp.spec import Disconnected, Json, McpError, ServerSpec
from appserver.extensions.mcp.stdio import PipeDispatcher, stdio_dispatcher
from appserver.version import VERSION

if TYPE_CHECKING:
    from appserver.runtime.app import App
    from appserver.workspace.process import Child

Elicit = Callable[[Json], Awaitable[Json]]
Progress = ProgressFnT

MAX_INPUT_ROUNDS = 20
_AS_JSON: TypeAdapter[Any] = TypeAdapter(Json)
_Request = mcp_types.Request[Json, str]


def _dump(model: Any) -> Json:
    return dict(model.model_dump(by_alias=True, mode="json", exclude_none=True)) if model else {}


class _WithForms:
    """A dispatcher that answers the forms of OpenAI's extensions itself, since a session has no callback for them."""

    def __init__(self, inner: Dispatcher[Any], modes: dict[str, str], elicit: Elicit) -> None:
        self._inner, self._modes, self._elicit = inner, modes, elicit
        self.send_raw_request, self.notify = inner.send_raw_request, inner.notify

    async def run(self, on_request: OnRequest, *handlers: Any, **options: Any) -> None:
        async def answer(context: Any, method: str, params: Mapping[str, Any] | None) -> Json:
            if method not in self._modes:
                return await on_request(context, method, params)
            match form := dict(params or {}):
                case {"message": str(), "requestedSchema": _} if form.get("mode", "form") == "form":
                    return await self._elicit({**form, "mode": self._modes[method]})
            raise MCPError(mcp_types.INVALID_PARAMS, "expected a form with `message` and `requestedSchema`")

        await self._inner.run(answer, *handlers, **options)


class Connection:
    def __init__(
        self, dispatcher: Dispatcher[Any], extensions: Json, elicit: Elicit, on_tools_changed: Callable[[], None]
    ) -> None:
        async def answer(context: Any, params: Any) -> mcp_types.ElicitResult:
            return mcp_types.ElicitResult.model_validate(await elicit(_dump(params)))

        async def hear(message: Any) -> None:
            if isinstance(message, mcp_types.ToolListChangedNotification):
                on_tools_changed()

        self._elicit, self._dispatcher = elicit, dispatcher
        self.session = ClientSession(
            dispatcher=_WithForms(dispatcher, form_modes(extensions), elicit),
            elicitation_callback=answer,
            message_handler=hear,
            client_info=mcp_types.Implementation(name="appserver", version=VERSION),
            extensions=extensions or None,
        )

    async def greet(self) -> tuple[Json, Json, str]:
        """The server's info, capabilities and instructions."""
        # The handshake comes first because only its sessions let a server ask questions in the middle of a call.
        try:
            await self.session.initialize()
        except MCPError as refusal:
            try:
                await self.session.discover()
            except MCPError:
                raise refusal from None
        session = self.session
        return _dump(session.server_info), _dump(session.server_capabilities), session.instructions or ""

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        if isinstance(self._dispatcher, PipeDispatcher) and self._dispatcher.broken.done():
            raise Disconnected(self._dispatcher.broken.result(), unsent=True)
        options: Any = {"on_progress": progress} if progress else {}
        try:
            if self.session.initialize_result:
                return await self._dispatcher.send_raw_request(method, params, options)
            return await self._request_in_rounds(method, params, progress)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise Disconnected(error.message, unsent=isinstance(error, SessionNotFoundError)) from None
        except MCPError as error:
            raise McpError(error.message, error.code, error.data) from None
        except ValueError as error:
            raise McpError(f"the answer to {method} is not valid: {error}") from None

    async def _request_in_rounds(self, method: str, params: Json, progress: Progress | None) -> Json:
        """Without a handshake, a server returns its questions, and the request is sent again with the answers."""
        inputs: Json = {}
        for _ in range(MAX_INPUT_ROUNDS):
            request = _Request(method=method, params=params | inputs)
            result: Json = await self.session.send_request(request, _AS_JSON, progress_callback=progress)
            if result.get("resultType") != "input_required":
                return result
            questions = result.get("inputRequests") or {}
            if any(question["method"] != "elicitation/create" for question in questions.values()):
                raise McpError("the server asked for sampling or roots, which are not offered")
            inputs = {"inputResponses": {key: await self._elicit(each["params"]) for key, each in questions.items()}}
            if result.get("requestState") is not None:
                inputs["requestState"] = result["requestState"]
        raise McpError(f"the server asked for input more than {MAX_INPUT_ROUNDS} times")


@contextlib.asynccontextmanager
async def connect(
    app: App,
    spec: ServerSpec,
    child: Child | None,
    extensions: Json,
    elicit: Elicit,
    on_tools_changed: Callable[[], None],
) -> AsyncIterator[Connection]:
    async with stdio_dispatcher(child) if child else http_dispatcher(app, spec) as dispatcher:
        connection = Connection(dispatcher, extensions, elicit, on_tools_changed)
        async with connection.session:
            yield connection
