"""How a request reaches its provider: TLS, proxies, compression and the reuse of connections."""

import asyncio
import base64
import contextlib
import gzip
import re
import ssl

import pytest

from appserver.testing import respond, text
from support.tls import new_authority

pytestmark = pytest.mark.differs("our own HTTP client")
BODY = respond(text("héllo")).body
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
PLAIN = HEAD + b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY)


@contextlib.asynccontextmanager
async def serving(answer=PLAIN, tls=None, **listening):
    """Gives the port, and the head and writer of each request. It opens a tunnel on request, as a proxy does."""
    asked = []

    async def serve(reader, writer):
        with (
            contextlib.closing(writer),
            contextlib.suppress(asyncio.IncompleteReadError, ConnectionError, ssl.SSLError),
        ):
            while head := await reader.readuntil(b"\r\n\r\n"):
                asked.append((head.decode(), writer))
                if head.startswith(b"CONNECT"):
                    writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                    await writer.start_tls(tls)
                elif length := re.search(rb"(?i)content-length: (\d+)", head):
                    await reader.readexactly(int(length[1]))
                    if not (sent := answer.pop(0) if isinstance(answer, list) else answer):
                        return
                    writer.write(sent)
                else:
                    return

    with contextlib.closing(await asyncio.start_server(serve, "127.0.0.1", 0, **listening)) as listener:
        yield listener.sockets[0].getsockname()[1], asked


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return new_authority(tmp_path_factory.mktemp("tls"))


async def start(rig, url, more="", **env):
    retries = "request_max_retries = 0\nstream_max_retries = 0"
    rig.configure(tables=f'[model_providers.own]\nname = "Own"\nbase_url = "{url}"\n{retries}\n{more}')
    server = await rig.start(env={name: "" for name in rig.env if "proxy" in name} | env)
    return server, await server.thread(modelProvider="own")


async def answer(rig, url, more="", **env):
    server, thread = await start(rig, url, more, **env)
    turn = await server.turn(thread)
    return turn["error"]["message"] if turn["error"] else turn["items"][-1]["text"]


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CODEX_CA_CERTIFICATE", "UNRELATED"])
async def test_tls_through_a_proxy_needs_a_trusted_certificate(rig, authority, variable):
    async with serving(tls=authority[1]) as (port, asked):
        proxy = f"http://127.0.0.1:{port}"
        said = await answer(rig, f"https://127.0.0.1:{port}", HTTPS_PROXY=proxy, **{variable: authority[0]})
    is_trusted = variable != "UNRELATED"
    assert ("héllo" if is_trusted else "certificate") in said
    assert [head.split()[0] for head, _ in asked] == ["CONNECT", "POST"][: 1 + is_trusted]


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
@pytest.mark.parametrize("exempt", ["", "127.0.0.1"])
async def test_proxy_variables(rig, variable, exempt):
    async with serving() as (port, direct), serving() as (proxy, proxied):
        env = {variable: f"http://127.0.0.1:{proxy}", "NO_PROXY": exempt}
        assert await answer(rig, f"http://127.0.0.1:{port}", **env) == "héllo"
    assert (len(direct), len(proxied)) == ((1, 0) if exempt else (0, 1))


async def test_an_interim_response_and_compression(rig):
    packed = gzip.compress(BODY)
    head = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + HEAD + b"Content-Encoding: gzip\r\n"
    async with serving(head + b"Content-Length: %d\r\n\r\n%s" % (len(packed), packed)) as (port, _):
        assert await answer(rig, f"http://127.0.0.1:{port}") == "héllo"


async def test_a_connection_whose_body_ends_after_the_turn_is_used_again(rig):
    async with serving(HEAD + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(BODY), BODY)) as (port, asked):
        server, thread = await start(rig, f"http://127.0.0.1:{port}")
        for _ in range(4):
            assert (await server.turn(thread))["status"] == "completed"
            asked[-1][1].write(b"0\r\n\r\n")
    assert len({writer for _, writer in asked}) < 4


@pytest.mark.parametrize(
    ("url", "more"),
    [
        ("file://{file}#", ""),
        ("127.0.0.1:{port}", ""),
        ("http://127.0.0.1:{port}", r'http_headers = { a = "b\r\nc: d" }'),
    ],
)
async def test_a_bad_address_or_header_sends_nothing(rig, url, more):
    (file := rig.root / "events").write_bytes(BODY)
    async with serving() as (port, asked):
        assert "not valid" in await answer(rig, url.format(port=port, file=file), more)
    assert not asked


async def test_added_certificates_do_not_replace_the_others(rig, authority, tmp_path):
    trust = {"SSL_CERT_FILE": authority[0], "CODEX_CA_CERTIFICATE": new_authority(tmp_path)[0]}
    async with serving(ssl=authority[1]) as (port, _):
        assert await answer(rig, f"https://127.0.0.1:{port}", **trust) == "héllo"
        said = await answer(rig, f"https://127.0.0.1:{port}", CODEX_CA_CERTIFICATE=str(tmp_path / "gone.pem"))
    assert "gone.pem: No such file" in said


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CODEX_CA_CERTIFICATE", "UNRELATED"])
async def test_a_proxy_that_is_itself_behind_tls(rig, authority, variable):
    async with serving(ssl=authority[1]) as (port, _):
        env = {"HTTP_PROXY": f"https://127.0.0.1:{port}", variable: authority[0]}
        assert ("certificate" if variable == "UNRELATED" else "héllo") in await answer(rig, "http://a.test", **env)


async def test_a_tunnel_that_is_opened_again_does_not_hide_the_status(rig, authority):
    refusal = b"HTTP/1.1 400 Bad Request\r\nContent-Length: 7\r\n\r\nrefused"
    async with serving([PLAIN, None, refusal], authority[1]) as (port, _):
        env = {"HTTPS_PROXY": f"http://127.0.0.1:{port}", "SSL_CERT_FILE": authority[0]}
        server, thread = await start(rig, f"https://127.0.0.1:{port}", **env)
        await server.turn(thread)
        assert "refused" in (await server.turn(thread))["error"]["message"]


@pytest.mark.parametrize(
    "proxy", ["http://me:hunter2@127.0.0.1:x", "odd://me:it's/hunter2@127.0.0.1", "odd://hunter2@a"]
)
async def test_an_error_does_not_show_a_proxys_password(rig, proxy):
    said = await answer(rig, "http://127.0.0.1:1", HTTP_PROXY=proxy)
    assert "Unsupported proxy" in said and "hunter2" not in said


async def test_addresses_and_headers_as_people_write_them(rig):
    async with serving() as (port, asked):
        proxy = f"http://me@corp:a b@127.0.0.1:{port}"
        assert await answer(rig, "http://bücher.test/é 1", 'http_headers = { a = "" }', HTTP_PROXY=proxy) == "héllo"
    first, *fields = asked[-1][0].splitlines()
    assert first == "POST http://xn--bcher-kva.test/%C3%A9%201/responses HTTP/1.1"
    assert {"a:", f"Proxy-Authorization: Basic {base64.b64encode(b'me@corp:a b').decode()}"} <= {*fields}


@pytest.mark.parametrize("variable", ["CODEX_CA_CERTIFICATE", "UNRELATED"])
async def test_mcp_servers_trust_the_added_certificates(rig, authority, variable):
    async with serving(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n", ssl=authority[1]) as (port, asked):
        rig.configure(tables=f'[mcp_servers.s]\nurl = "https://127.0.0.1:{port}/mcp"')
        server = await rig.start(env={name: "" for name in rig.env if "proxy" in name} | {variable: authority[0]})
        await server("mcpServerStatus/list", {})
    assert bool(asked) == (variable != "UNRELATED")
