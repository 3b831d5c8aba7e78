"""The methods that need a TPM, on swtpm. Codex has none of them since 0.129."""

from collections.abc import AsyncIterator
from unittest import mock

from appserver.testing import Rig
from benchmarks.run import Figures, Run
from benchmarks.tour import Lap, Tour, touring
from support.tpm import DEGRADED, as_broker, connection, emulating


async def device_keys(run: Run) -> Figures:
    if not run.is_ours:
        return {}
    async with emulating(run.rig) as emulator:
        with mock.patch.object(Rig, "env", run.rig.env | as_broker(run.rig, emulator)):
            return await _signing(run)


@touring()
async def _signing(t: Tour) -> AsyncIterator[Lap]:
    async def lap() -> None:
        key = await t("device/key/create", **DEGRADED)
        assert await t("device/key/public", keyId=key["keyId"]) == key
        assert (await t("device/key/sign", keyId=key["keyId"], payload=connection()))["signatureDerBase64"]

    yield lap


WORKLOADS = (device_keys,)
