"""Certificates for servers that tests start."""

import ssl
import subprocess


def new_authority(folder):
    """A root's certificate, and the context of a server at 127.0.0.1 that it signed."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    leaf = "-CA root.pem -CAkey root.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for name, more in (("root", ""), ("leaf", leaf)):
        line = f"{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        subprocess.run(line.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "leaf.pem", folder / "leaf.key")
    return str(folder / "root.pem"), context
