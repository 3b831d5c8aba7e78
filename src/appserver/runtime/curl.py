"""Says a request in libcurl's options."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

import pycurl

from appserver.runtime.files import open_regular
from appserver.runtime.trust import added_certificates

_VALID_URL = re.compile(r"(?i:https?)://[^\x00-\x1f]+")
_VALID_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [^\x00-\x08\x0a-\x1f\x7f]*", re.ASCII)
_URL_PARTS = re.compile(r"(\w+://)?(?:([^/?#]*)@)?([^/?#:]*)(.*)", re.DOTALL)
_MAX_BUNDLE_BYTES = 4 << 20


def prepare(method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> pycurl.Curl:
    """Follows no redirect, which would carry headers such as x-api-key to another host. Raises ValueError."""
    lines = [f"{name}: {value}" for name, value in headers.items()]
    # libcurl would guess a missing scheme, read `file:` URLs, and send a line break in a header as it is.
    if not (_VALID_URL.fullmatch(url) and all(map(_VALID_HEADER.fullmatch, lines))):
        raise ValueError("the URL or a header is not valid")
    # To libcurl, `name;` is an empty header, and `name:` takes away one that it would add by itself.
    lines = [line if headers[name].strip() else f"{name};" for name, line in zip(headers, lines, strict=True)]
    lines += [f"{name}:" for name in ("expect", "content-type") if name not in map(str.lower, headers)]
    scheme = url.partition(":")[0].lower()
    proxy = _proxy(scheme)
    options: dict[int, Any] = {
        pycurl.URL: _escaped(url),
        # libcurl applies NO_PROXY to it.
        pycurl.PROXY: _escaped(proxy),
        pycurl.CUSTOMREQUEST: method,
        pycurl.USERAGENT: "appserver",
        pycurl.HTTPHEADER: list(map(os.fsencode, lines)),
        pycurl.POSTFIELDS: None if method == "GET" else body or b"",
        pycurl.UPLOAD_BUFFERSIZE: 1 << 19,
        # A paused stream of HTTP/2 would go on filling memory.
        pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
        pycurl.ACCEPT_ENCODING: "",
        pycurl.CONNECTTIMEOUT: 30,
        pycurl.TCP_KEEPALIVE: True,
        pycurl.NOSIGNAL: True,
    }
    if scheme == "https" or proxy.lower().startswith("https:"):
        options |= _trust()
    curl = pycurl.Curl()
    for option, value in options.items():
        if value is not None:
            curl.setopt(option, os.fsencode(value) if isinstance(value, str) else value)
    return curl


def _proxy(scheme: str) -> str:
    names = (spell(f"{kind}_proxy") for kind in (scheme, "all") for spell in (str.upper, str.lower))
    return next(filter(None, map(os.environ.get, names)), "").strip()


def _escaped(url: str) -> str:
    """People write an `@` in a user name, and spaces and accents anywhere. libcurl takes none of them."""
    ((scheme, user, host, rest), *_) = _URL_PARTS.findall(url)
    host = host if host.isascii() else host.encode("idna").decode()
    whole = os.fsencode(f"{scheme}{user.replace('@', '%40')}{'@' if user else ''}{host}{rest}")
    return re.sub(rb"[^!-~]", lambda found: b"%%%02X" % found[0][0], whole).decode()


def _trust() -> dict[int, str | bytes | None]:
    import ssl

    file, folder = (os.environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    # pycurl finds the system's certificates, but not for a proxy, and not to go beside others.
    system = ssl.get_default_verify_paths()
    system_file, system_folder = file or system.cafile, folder or system.capath
    added = added_certificates()
    bundle = b"\n".join(map(_read, filter(None, (system_file, added)))) if added else None
    return {
        pycurl.CAINFO: file,
        pycurl.CAINFO_BLOB: bundle,
        pycurl.CAPATH: system_folder if added else folder,
        pycurl.PROXY_CAINFO: system_file,
        pycurl.PROXY_CAINFO_BLOB: bundle,
        pycurl.PROXY_CAPATH: system_folder,
    }


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", opener=open_regular) as file:
            return file.read(_MAX_BUNDLE_BYTES)
    except OSError as error:
        raise ValueError(f"cannot load the certificates in {path}: {error.strerror}") from None
