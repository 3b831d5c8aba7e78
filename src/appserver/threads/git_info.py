"""Where a repository stands, read from its files: starting git would cost more than starting the thread."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from appserver.runtime.files import is_present, open_regular

if TYPE_CHECKING:
    from appserver.protocol.threads import GitInfo

_MAX_BYTES = 4 << 20


def git_info(cwd: str) -> GitInfo | None:
    while not is_present(own := os.path.join(cwd, ".git")):
        if cwd == (cwd := os.path.dirname(cwd)):
            return None
    if link := _read(own):
        own = os.path.join(cwd, link.removeprefix("gitdir: "))
    shared, head, branch = os.path.join(own, _read(f"{own}/commondir")), _read(f"{own}/HEAD"), None
    if not head:
        return None
    if head.startswith("ref: refs/heads/"):
        ref = head.removeprefix("ref: ")
        branch = ref.removeprefix("refs/heads/")
        head = _read(f"{shared}/{ref}") or _packed(shared, ref)
    is_commit = len(head) in (40, 64) and not head.strip("0123456789abcdef")
    origin = re.search(r'\[remote "origin"\][^[]*?^\s*url\s*=\s*(.+)', _read(f"{shared}/config"), re.MULTILINE)
    url = without_credentials(origin[1].strip().strip('"')) if origin else None
    return {"sha": head if is_commit else None, "branch": branch, "originUrl": url}


def without_credentials(url: str) -> str:
    scheme, separator, rest = url.partition("://")
    user, at, _ = rest.partition("/")[0].rpartition("@")
    return f"{scheme}://{rest.removeprefix(user + at)}" if separator and user != "git" else url


def _packed(shared: str, ref: str) -> str:
    before, found, _ = (_read(f"{shared}/packed-refs") + "\n").partition(f" {ref}\n")
    return before.rpartition("\n")[2] if found else ""


def _read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace", opener=open_regular) as file:
            return file.read(_MAX_BYTES).strip()
    except OSError:
        return ""
