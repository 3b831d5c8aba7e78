"""A server with one more method. Run it as you would run `appserver`: with `--stdio`, or `generate-ts --out DIR`."""

from typing_extensions import TypedDict

from appserver import Context, Server
from appserver.scopes.keys import THREAD

server = Server()
notes: dict[str, list[str]] = {}


class NoteAddParams(TypedDict):
    threadId: str
    text: str


class NoteAddResponse(TypedDict):
    notes: list[str]


@server.method("note/add", scope=THREAD)
async def add_note(ctx: Context, params: NoteAddParams) -> NoteAddResponse:
    """Pin a note to a thread."""
    notes.setdefault(params["threadId"], []).append(params["text"])
    return {"notes": notes[params["threadId"]]}


if __name__ == "__main__":
    server.main()
