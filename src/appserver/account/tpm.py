"""P-256 keys that live in a TPM 2.0, through tpm2-tools.

The TPM derives a key from its own secret and a seed of ours, so only the seed is stored and the key never leaves it.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from appserver.protocol.errors import INTERNAL_ERROR, RpcError

if TYPE_CHECKING:
    from appserver.protocol.device_keys import DeviceKeyProtectionClass

SEED_BYTES = 64
_DEVICE = "/dev/tpmrm0"
_ATTRIBUTES = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|sign|noda"

# Runs a command line in a folder with some input, and gives its exit code, output and errors.
Run = Callable[..., Awaitable[tuple[int, bytes, bytes]]]


class Tpm:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._tcti = os.environ.get("TPM2TOOLS_TCTI") or f"device:{_DEVICE}"

    def protection(self) -> DeviceKeyProtectionClass | None:
        """None when there is no TPM, or this user may be able to read its state, as with an emulator of their own."""
        library, _, options = self._tcti.partition(":")
        if not shutil.which("tpm2_createprimary"):
            return None
        match re.sub(r".*libtss2-tcti-|\.so\b.*", "", library):
            case "device":
                # An emulator can also sit behind a terminal or a FIFO.
                device = os.path.realpath(options or _DEVICE)
                if re.fullmatch(r"/dev/tpm(rm)?\d+", device) and os.access(device, os.R_OK | os.W_OK):
                    return "hardware_tpm"
            # The system's broker does not say what is behind it.
            case "tabrmd" if "bus_type=session" not in options:
                return "os_protected_nonextractable"
            case "swtpm" | "mssim" if _is_another_users(options):
                return "os_protected_nonextractable"
        return None

    async def public_key(self, seed: bytes) -> bytes:
        async with self._derived(seed) as folder:
            return (folder / "public").read_bytes()

    async def sign(self, seed: bytes, message: bytes) -> tuple[bytes, bytes]:
        """The public key, and its signature in DER."""
        async with self._derived(seed) as folder:
            await self._tool(folder, "sign -c key -g sha256 -f plain -o signature", message)
            return (folder / "public").read_bytes(), (folder / "signature").read_bytes()

    @contextlib.asynccontextmanager
    async def _derived(self, seed: bytes) -> AsyncIterator[Path]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            template = f"-C o -G ecc256:ecdsa-sha256 -a {_ATTRIBUTES} -u -"
            await self._tool(folder, f"createprimary {template} -c key -f der -o public", seed)
            try:
                yield folder
            finally:
                # A TPM has room for a few keys, and only the kernel's device frees them by itself.
                await self._tool(folder, "flushcontext -t")

    async def _tool(self, folder: Path, command: str, stdin: bytes = b"") -> None:
        argv = [*f"tpm2_{command}".split(), "-T", self._tcti]
        code, _, errors = await self._run(argv, cwd=str(folder), stdin=stdin)
        if code:
            raise RpcError(f"{argv[0]} failed: {errors.decode(errors='replace').strip()[-500:]}", INTERNAL_ERROR)


def _is_another_users(options: str) -> bool:
    """Whether an emulator's socket belongs to a user whose files are closed to us. Over TCP there is no telling."""
    with contextlib.suppress(OSError):
        if socket := re.fullmatch("path=([^,]+)", options):
            return os.geteuid() not in (0, os.stat(socket[1]).st_uid)
    return False
