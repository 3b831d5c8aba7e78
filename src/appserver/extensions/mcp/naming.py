"""Names for MCP tools that every provider accepts: 64 letters, digits and underscores at most, and distinct."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

_MAX_NAME = 64
_MAX_NAMESPACE = 40
_PREFIX, _SEPARATOR = "mcp__", "__"


def _fit(names: Iterable[str], room: int) -> dict[str, str]:
    plain = {name: re.sub(r"[^A-Za-z0-9_]", "_", name) for name in names}
    counts = Counter(plain.values())
    return {
        name: safe
        if 0 < len(safe) <= room and (counts[safe] == 1 or safe == name)
        else f"{safe[: room - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        for name, safe in plain.items()
    }


def namespaces(servers: Iterable[str]) -> dict[str, str]:
    return {server: _PREFIX + name for server, name in _fit(servers, _MAX_NAMESPACE - len(_PREFIX)).items()}


def tool_names(namespace: str, tools: Iterable[str]) -> dict[str, str]:
    """Short enough for a provider that joins them to their namespace."""
    return _fit(tools, _MAX_NAME - len(namespace) - len(_SEPARATOR))
