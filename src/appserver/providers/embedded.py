"""A provider that an embedding program has added: an async generator in `app.additions.providers`."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from appserver.providers.conversation import Completed, Item, ModelError, ModelEvent, ModelRequest
from appserver.providers.decoding import Transcriber
from appserver.providers.responses import checked
from appserver.runtime.clock import new_id

# It yields text as it comes, whole Responses items such as a `function_call`, and perhaps `Completed` with the usage.
Generate = Callable[[ModelRequest], AsyncGenerator[str | Item | Completed]]


async def stream(generate: Generate, request: ModelRequest, source: str) -> AsyncGenerator[list[ModelEvent]]:
    response, completed = Transcriber(source), Completed(new_id(), None)
    try:
        async with aclosing(generate(request._replace(input=list(request.input)))) as pieces:
            async for piece in pieces:
                if isinstance(piece, str):
                    response.write("message", piece)
                elif isinstance(piece, Completed):
                    completed = piece
                else:
                    response.end_item()
                    response.done(checked({"call_id": new_id()} | piece if "name" in piece else dict(piece)))
                yield response.drain()
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"the provider failed: {error!r}") from error
    response.complete(*completed)
    yield response.drain()
