"""Params invented from our JSON Schema: mostly things that exist, else the odd values that break programs."""

import base64
import collections
import copy
import os
import re

import orjson

from support.confinement import ROOT
from support.turns import PNG

DEFINITIONS = orjson.loads((ROOT / "schemas/protocol.schema.json").read_bytes())["definitions"]
PARAMS = {
    request["properties"]["method"]["enum"][0]: request["properties"].get("params", {"type": "null"})
    for request in DEFINITIONS["ClientRequest"]["oneOf"]
}
TEXTS = [
    *("", " ", "a", "b", "0", "-1", "9" * 30, "9" * 5000, "²", ".", "..", "-x", "a=b", "a\0b", "a\r\nb", "x" * 300),
    *("é😀\u2028İ", "\ufeff", "%s{0}{", "'\"`\\", "(*[", "a@b", "null", "{}", "[1]", "W10=", "e30=", "http://[", "~x"),
    "00000000-0000-0000-0000-000000000000",
]
INTEGERS = [0, 1, 1, 2, 3, 50, 1000, 24000, -1, 2**16 - 1, 2**31, 2**32 - 1, 2**53, 2**63 - 1, 2**64 - 1, -(2**63)]
ODDITIES = [None, True, 0, -1, 1.5, 1e300, 2**63, 2**64 - 1, "", "x", "a\0b", [], [None], [[]], ["x"], {}, {"type": []}]
SETTINGS = """model model_provider model_providers.a model_providers.scripted.http_headers model_reasoning_effort
    model_context_window model_auto_compact_token_limit model_catalog_json model_instructions_file approval_policy
    sandbox_mode sandbox_workspace_write.writable_roots default_permissions permissions.a.filesystem features
    features.memories mcp_servers.a mcp_servers.a.command hooks hooks.Stop hooks.state plugins.a marketplaces.a
    skills.config projects.a profile profiles.a notify agents.a agents.max_threads tools web_search apps.a memories
    shell_environment_policy.set project_root_markers project_doc_max_bytes project_doc_fallback_filenames
    tool_output_token_limit developer_instructions personality service_tier feedback desktop.a""".split()  # noqa: SIM905
_PATH = re.compile("(?<!key)paths?$|cwds?$|roots$|files?$|directory$|^source$")


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def misshapen(chance, value):
    """A copy with one part of the wrong kind, or missing."""
    box = [copy.deepcopy(value)]
    holder, key = chance.choice(list(places(box)))
    if holder is not box and chance.random() < 0.15:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(chance.choice(ODDITIES))
    return box[0]


class Inventor:
    def __init__(self, chance, folder, url):
        """Every path leads into `folder` or to a device, and every URL to `url`."""
        self.chance, self.folder = chance, folder
        encoded = base64.b64encode(b"data").decode()
        # By the end of a field's name, in lower case.
        self.known = collections.defaultdict(
            list,
            url=[url, f"{url}/a?b#c", PNG],
            base64=[encoded],
            data=[encoded],
            command=["true", "echo"],
            keypath=SETTINGS,
            model=["scripted"],
            provider=["scripted"],
            providerid=["scripted", "a"],
            server=["s"],
            servername=["s"],
            tool=["pid", "say", "die"],
            pluginname=["demo"],
            pluginid=["demo@shop"],
            marketplacename=["shop"],
            permissions=[":workspace", ":read-only"],
        )

    def lay_out_files(self):
        (self.folder / "folder").mkdir(parents=True)
        (self.folder / "file").write_text("text\n")
        (self.folder / "folder" / os.fsdecode(b"\xff")).write_bytes(b"\xff\0")
        (self.folder / "closed").mkdir(0)
        (self.folder / "loop").symlink_to("loop")
        (self.folder / "dangling").symlink_to("nowhere/at all")
        (self.folder / "odd").symlink_to(os.fsdecode(b"folder/\xff"))
        os.mkfifo(self.folder / "fifo")

    def learn(self, result):
        """Notes the ids and cursors of an answer, so that later requests get past the lookup."""
        for holder, key in places(result):
            name, value = str(key).lower(), holder[key]
            if isinstance(value, dict) and isinstance(value.get("id"), str):
                self._note("itemid" if isinstance(key, int) else f"{name}id", value["id"])
            elif isinstance(value, str) and name.endswith(("id", "cursor", "handle", "revision")) and name != "id":
                self._note("cursor" if name.endswith("cursor") else name, value)

    def _note(self, name, value):
        if value not in self.known[name] and value not in TEXTS:
            self.known[name] = [*self.known[name][-3:], value]

    def params(self, method):
        # Most requests are odd in few places, or the first check would refuse them all.
        self._oddness, self._fullness = self.chance.choice([0, 0.1, 0.4]), self.chance.choice([0.1, 0.3, 0.8])
        params = self._value(PARAMS[method], "", 0)
        return misshapen(self.chance, params) if self.chance.random() < 0.1 else params

    def _value(self, schema, name, depth):
        chance = self.chance
        if "$ref" in schema:
            target = schema["$ref"].rpartition("/")[2]
            return self._value(DEFINITIONS[target], f"{name}path" if "Path" in target else name, depth)
        if "enum" in schema:
            return chance.choice(schema["enum"])
        if choices := schema.get("anyOf"):
            filled = [each for each in choices if each.get("type") != "null"]
            return self._value(chance.choice(filled if chance.random() < 0.6 else choices), name, depth)
        kind = schema.get("type") or chance.choice(
            ["object", "object", "array", "string", "integer", "boolean", "null"]
        )
        count = chance.choice([0, 1, 1, 1, 2, 3]) if depth < 5 else 0
        match chance.choice(kind) if isinstance(kind, list) else kind:
            case "string":
                return self._text(name)
            case "integer":
                allowed = range(schema.get("minimum", -(2**63)), schema.get("exclusiveMaximum", 2**64))
                return chance.choice([each for each in INTEGERS if each in allowed])
            case "number":
                return chance.choice([0, 0.5, -1.5, 1e300])
            case "boolean":
                return chance.random() < 0.5
            case "array":
                return [self._value(schema.get("items", {}), name, depth + 1) for _ in range(count)]
            case "object" if "properties" in schema:
                return {
                    key: self._value(each, key.lower(), depth + 1)
                    for key, each in schema["properties"].items()
                    if key in schema.get("required", ()) or (depth < 5 and chance.random() < self._fullness)
                }
            case "object":
                each = each if isinstance(each := schema.get("additionalProperties"), dict) else {}
                keys = SETTINGS if name == "config" else ["type", "a", "text", "command", "role", chance.choice(TEXTS)]
                return {chance.choice(keys): self._value(each, "", depth + 1) for _ in range(count)}

    def _text(self, name):
        chance, is_odd = self.chance, self.chance.random() < self._oddness
        known = [each for end, some in self.known.items() if name.endswith((end, f"{end}s")) for each in some]
        if known and not is_odd:
            return chance.choice(known)
        if _PATH.search(name) and chance.random() < 0.9:
            plain, odd = (
                ["", "folder", "file", "new"],
                ["closed", "closed/a", "loop", "dangling", "odd", "fifo", "file/a"],
            )
            devices = ["/dev/null", "/dev/zero", "/dev/full"]
            return os.path.join(self.folder, chance.choice([*odd, *devices, *TEXTS] if is_odd else plain))
        return chance.choice(TEXTS if is_odd else ["a", "b"])
