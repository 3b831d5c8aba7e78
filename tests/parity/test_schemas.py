"""Our generated types say what the reference's do. After a version bump, these tests list what changed."""

import re
import subprocess
from collections import defaultdict

import jsonschema_rs
import orjson
import pytest

from appserver.testing.rig import APPSERVER
from support.node import tsc
from support.reference import generated

pytestmark = pytest.mark.differs("compares us with the reference")
both_surfaces = pytest.mark.parametrize("flags", [(), ("--experimental",)], ids=["stable", "experimental"])
UNIONS = ("ClientRequest", "ClientNotification", "ServerRequest", "ServerNotification")


def generate(out, *arguments):
    subprocess.run([*APPSERVER, *arguments, "--out", out], check=True, timeout=100)
    return out


def constants(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def claims(schema, document, place=(), inside=frozenset()):
    """Each thing that a schema says, as (place, claim). Prose, defaults and the names of types are not claims."""
    if isinstance(schema, bool):
        return
    if (name := schema.get("$ref", "").rpartition("/")[2]) and name not in inside:
        yield from claims(document["definitions"][name], document, place, inside | {name})
    for keyword in ("allOf", "anyOf", "oneOf"):
        for choice in schema.get(keyword, ()):
            yield from claims(choice, document, place, inside)
    if constants(schema):
        yield from ((place, f"is {value!r}") for value in constants(schema))
        return
    kinds = schema.get("type", [])
    yield from ((place, kind) for kind in ([kinds] if isinstance(kinds, str) else kinds) if kind != "object")
    fields = schema.get("properties", {})
    tags = [constants(fields[tag]) for tag in ("method", "type", "mode", "kind") if tag in fields]
    place += next(((f"<{values[0]}>",) for values in tags if len(values) == 1), ())
    for field, inner in fields.items():
        yield (*place, field), "required" if field in schema.get("required", ()) else "optional"
        yield from claims(inner, document, (*place, field), inside)
    for keyword in ("items", "additionalProperties"):
        yield from claims(schema.get(keyword, True), document, (*place, keyword), inside)


def message_types(folder):
    found = defaultdict(set)
    for path in folder.rglob("*.json"):
        if not path.name.startswith("codex_app_server_protocol"):
            document, name = orjson.loads(path.read_bytes()), str(path.relative_to(folder))
            if path.stem not in UNIONS:
                found[name] = set(claims(document, document))
            for place, claim in claims(document, document) if path.stem in UNIONS else ():
                found[f"{name} {place[0]}"].add((place, claim))
    return found


@both_surfaces
def test_every_message_type_of_the_reference_has_an_equal_json_schema(tmp_path, flags):
    ours = message_types(generate(tmp_path, "app-server", "generate-json-schema", *flags))
    theirs = message_types(generated("generate-json-schema", *flags))
    assert len(theirs) > 500
    assert sorted(theirs.keys() - ours.keys()) == []
    assert {name: sorted(ours[name] ^ theirs[name])[:4] for name in theirs if ours[name] != theirs[name]} == {}


def test_both_bundles_resolve_their_references(tmp_path):
    generate(tmp_path, "generate-json-schema")
    for name, path in (("schemas", "v2/ThreadReadParams"), ("v2.schemas", "ThreadReadParams")):
        bundle = orjson.loads((tmp_path / f"codex_app_server_protocol.{name}.json").read_bytes())
        requests = jsonschema_rs.Draft7Validator(bundle | {"$ref": "#/definitions/ClientRequest"})
        assert requests.is_valid({"id": 1, "method": "thread/read", "params": {"threadId": "t"}})
        assert not jsonschema_rs.Draft7Validator(bundle | {"$ref": f"#/definitions/{path}"}).is_valid({"threadId": 1})


@both_surfaces
def test_our_typescript_and_the_references_are_assignable_to_each_other(tmp_path, flags):
    ours, theirs = generate(tmp_path / "ours", "generate-ts", *flags), generated("generate-ts", *flags)
    lines = [f'import type * as Ours from "{ours}/index";', f'import type * as Theirs from "{theirs}/index";']
    pairs = {}
    for union in UNIONS:
        for method in re.findall(r'"method": "([^"]+)"', (theirs / f"{union}.ts").read_text()):
            pairs[method] = [f'Extract<{side}.{union}, {{ method: "{method}" }}>' for side in ("Ours", "Theirs")]
    for path in sorted(theirs.rglob("*Response.ts")):
        name = str(path.relative_to(theirs).with_suffix("")).replace("/", ".")
        pairs[name] = [f"Ours.{name}", f"Theirs.{name}"]
    assert len(pairs) > 300
    for index, (mine, reference) in enumerate(pairs.values()):
        lines.append(f"export const both{index} = (a: {mine}, b: {reference}): [typeof b, typeof a] => [a, b];")
    (tmp_path / "check.ts").write_text("\n".join(lines))
    complaints = tsc(tmp_path / "check.ts")
    names = ["", "", "", *pairs]
    assert re.sub(r"\S*check\.ts\((\d+),\d+\)", lambda found: names[int(found[1])], complaints) == ""
