"""`app-server proxy`."""

from typing import Annotated

import typer


def register(app_server: typer.Typer) -> None:
    app_server.command()(proxy)


def proxy(sock: Annotated[str, typer.Option(metavar="PATH", help="The socket, if not the default one.")] = "") -> None:
    """Pass bytes between stdio and a server's unix socket."""
    import contextlib
    import os
    import socket
    import sys
    import threading

    from appserver.rpc.sockets.address import unix_path
    from appserver.runtime.home import default_home

    with socket.socket(socket.AF_UNIX) as server:
        server.connect(unix_path(sock, default_home()))

        def forward() -> None:
            with contextlib.suppress(OSError):
                while data := os.read(0, 1 << 16):
                    server.sendall(data)
                server.shutdown(socket.SHUT_WR)

        threading.Thread(target=forward, daemon=True).start()
        while data := server.recv(1 << 16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
