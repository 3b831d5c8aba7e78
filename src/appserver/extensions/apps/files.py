"""Arguments that a tool declares in `openai/fileParams`: the model gives a path, and the app gets an uploaded file."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from appserver.config.shapes import absolute
from appserver.config.tables import lookup
from appserver.extensions.documents import Json, listed, string, table
from appserver.extensions.mcp.spec import McpError
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun

MAX_FILE_BYTES = 100 << 20
_PROCESSING_SECONDS = 30
_POLL_SECONDS = 0.25


def _file_schemas(tool: Json) -> dict[str, Json]:
    names = listed(lookup(tool, ("_meta", "openai/fileParams")))
    properties = table(lookup(tool, ("inputSchema", "properties")))
    return {name: table(schema) for name, schema in properties.items() if name in names}


def takes_files(tool: Json) -> bool:
    return bool(_file_schemas(tool))


def with_paths_for_files(tool: Json) -> Json:
    paths: Json = {}
    for name, schema in _file_schemas(tool).items():
        shape = {"type": "array", "items": {"type": "string"}} if "items" in schema else {"type": "string"}
        about = f"{schema.get('description', '')} Give the path of a local file, which is uploaded for you."
        paths[name] = shape | {"description": about.strip()}
    if not paths:
        return tool
    schema = tool["inputSchema"]
    return tool | {"inputSchema": schema | {"properties": schema["properties"] | paths}}


def _files_named(tool: Json, arguments: Json) -> dict[str, list[str]]:
    """The paths that a call would upload, by argument."""
    given = {name: arguments.get(name) for name in _file_schemas(tool)}
    lists: dict[str, list[Any]] = {name: each if isinstance(each, list) else [each] for name, each in given.items()}
    return {name: paths for name, paths in lists.items() if all(isinstance(path, str) for path in paths)}


def files_to_upload(turn: TurnRun, tool: Json, arguments: Json) -> list[str]:
    """For the user to approve: where each path really leads."""
    paths = [path for each in _files_named(tool, arguments).values() for path in each]
    try:
        real = [os.path.realpath(absolute(path, turn.settings.cwd)) for path in paths]
    except (OSError, ValueError) as error:
        raise McpError(f"failed to upload a file: {error}") from None
    return [path.encode(errors="replace").decode() for path in real]


async def with_files_uploaded(turn: TurnRun, tool: Json, arguments: Json) -> Json:
    sent, schemas = dict(arguments), _file_schemas(tool)
    for name, paths in _files_named(tool, arguments).items():
        unwanted = {"mime_type", "file_name"} - _fields(schemas[name], tool["inputSchema"])
        uploads = [await _upload(turn, path) for path in paths]
        files = [{key: value for key, value in each.items() if value and key not in unwanted} for each in uploads]
        sent[name] = files if isinstance(arguments[name], list) else files[0]
    return sent


def _fields(schema: Json, root: Json) -> set[str]:
    """The properties that a file may have, through arrays, alternatives and local references."""
    fields: set[str] = set()
    followed: set[str] = set()
    due: list[Any] = [schema]
    while due:
        each = table(due.pop())
        fields.update(table(each.get("properties")))
        if (reference := string(each.get("$ref"))) and reference not in followed:
            followed.add(reference)
            due.append(lookup(root, tuple(reference.split("/")[1:])))
        due += [each["items"]] if "items" in each else []
        due += [option for key in ("anyOf", "oneOf", "allOf") for option in listed(each.get(key))]
    return fields


async def _upload(turn: TurnRun, given: str) -> Json:
    from appserver.agent.tools.reading import read_visible
    from appserver.extensions.plugins.remote.service import Service

    try:
        if not turn.settings.has_environment:
            raise ValueError("this thread has no access to files")
        service, name = Service(turn.app, f"upload `{given}`"), os.path.basename(given)
        data = await read_visible(turn, absolute(given, turn.settings.cwd), MAX_FILE_BYTES)
        slot = table(
            await service.call("POST", "/files", {"file_name": name, "file_size": len(data), "use_case": "codex"})
        )
        await service.transfer("PUT", slot.get("upload_url"), {"x-ms-blob-type": "BlockBlob"}, data, what="file")
        finish = f"/files/{quote(str(slot.get('file_id')), safe='')}/uploaded"
        async with asyncio.timeout(_PROCESSING_SECONDS):
            while (done := table(await service.call("POST", finish, {}))).get("status") == "retry":
                await asyncio.sleep(_POLL_SECONDS)
        if done.get("status") != "success" or not done.get("download_url"):
            raise ValueError(done.get("error_message") or "the backend did not accept it")
    except TimeoutError:
        raise McpError(f"failed to upload `{given}`: it was not ready after {_PROCESSING_SECONDS} s") from None
    except (OSError, ValueError) as error:
        raise McpError(f"failed to upload `{given}`: {error}") from None
    except RpcError as error:
        raise McpError(error.message) from None
    described = {"file_name": done.get("file_name") or name, "mime_type": done.get("mime_type")}
    return {"download_url": done["download_url"], "file_id": slot.get("file_id"), **described}
