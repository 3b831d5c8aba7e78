"""A fake of the backend's plugin service, with bundles on a TLS server. The reference accepts it too."""

import asyncio
import datetime
import io
import ipaddress
import json
import ssl
import tarfile

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from appserver.testing.model import HttpReply
from support.chatgpt import sign_in


def bundle(files, *members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            data = (json.dumps(content) if isinstance(content, dict) else content).encode()
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        for member in members:
            archive.addfile(member)
    return packed.getvalue()


def _certificates(folder):
    """Writes ca.pem, and gives the context of a server for 127.0.0.1 that it vouches for."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)

    def issue(subject, extension):
        name, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (subject, "ca"))
        period = now - datetime.timedelta(days=1), now + datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(issuer, name, key.public_key(), x509.random_serial_number(), *period)
        return (
            builder.add_extension(extension, False).sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        )

    (folder / "ca.pem").write_bytes(issue("ca", x509.BasicConstraints(True, None)))
    leaf = issue("storage", x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]))
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "storage.pem").write_bytes(leaf + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "storage.pem")
    return context


class PluginService:
    def __init__(self, rig, storage_url):
        self.rig, self.storage_url, self.chatgpt = rig, storage_url, sign_in(rig)
        self.env = self.chatgpt.env | {"SSL_CERT_FILE": str(rig.root / "ca.pem")}
        # Items by the backend's id, and whether each installed one is enabled.
        self.items, self.installed = {}, {}
        self.route = self.chatgpt.route
        self.route("GET /ps/plugins/list", lambda request: self._page(request, self.items.values()))
        self.route("GET /ps/plugins/installed", self._installed)
        self.route("GET /ps/plugins/search", self._search)
        for path in ("shared", "created"):
            self.route(f"GET /ps/plugins/workspace/{path}", self._workspace)

    def offer(self, name, files, version="1.0.0", scope="GLOBAL", **more):
        """`files` may also be the bytes of the bundle. Gives the backend's id."""
        remote_id, path = f"plugins~{name}", f"/bundles/{name}-{version}.tar.gz"
        release = {"version": version, "display_name": name.title(), "description": f"About {name}", "interface": {}}
        release |= {"bundle_download_url": self.storage_url + path, **more.pop("release", {})}
        policies = {"installation_policy": "AVAILABLE", "authentication_policy": "ON_USE"}
        self.items[remote_id] = {"id": remote_id, "name": name, "scope": scope, "release": release, **policies, **more}
        self.rig.model.routes[f"GET {path}"] = HttpReply(
            files if isinstance(files, bytes) else bundle(files), headers={}
        )
        self.route(f"GET /ps/plugins/{remote_id}", lambda _: self.items[remote_id])
        self.route(f"POST /ps/plugins/{remote_id}/install", lambda _: self._switch(remote_id, True))
        self.route(f"POST /ps/plugins/{remote_id}/uninstall", lambda _: self._switch(remote_id, False))
        return remote_id

    def _switch(self, remote_id, on):
        self.installed = {
            key: each for key, each in {**self.installed, remote_id: True}.items() if on or key != remote_id
        }
        return {"id": remote_id, "enabled": on, "app_ids_needing_auth": self.items[remote_id]["release"].get("app_ids")}

    def _installed(self, request):
        return self._page(request, [self.items[key] | {"enabled": on} for key, on in self.installed.items()])

    def _search(self, request):
        return self._page(request, [item for item in self.items.values() if request.query["q"] in item["name"]])

    def _workspace(self, request):
        return self._page(request, [item for item in self.items.values() if item["scope"] == "WORKSPACE"])

    def _page(self, request, items):
        """Two to a page, so that paging is always tested."""
        items = [item for item in items if request.query.get("scope") in (None, item["scope"])]
        end = int(request.query.get("pageToken", 0)) + 2
        return {
            "plugins": items[end - 2 : end],
            "pagination": {"next_page_token": str(end) if end < len(items) else None},
        }


@pytest.fixture
async def service(rig):
    storage = await asyncio.start_server(rig.model._serve, "127.0.0.1", 0, ssl=_certificates(rig.root))
    try:
        yield PluginService(rig, f"https://127.0.0.1:{storage.sockets[0].getsockname()[1]}")
    finally:
        storage.close()
