import base64
import io
import random

import pytest
from PIL import Image

from appserver.agent import images
from appserver.testing import call, respond
from support.turns import ended


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def url(data):
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


def opened(data_url):
    return Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])))


async def test_a_large_picture_is_scaled_down_and_a_broken_one_left_out(rig, server, model):
    (wide := rig.cwd / "wide.png").write_bytes(data := saved(Image.new("RGB", (4096, 200), "red")))
    local = {"type": "localImage", "path": str(wide)}
    inputs = [local, local | {"detail": "original"}, *({"type": "image", "url": url(d)} for d in (data, data[:80]))]
    model.will(respond(call("view_image", {"path": "wide.png"})))
    await server("turn/start", {"threadId": (thread := await server.thread()), "input": inputs})
    await ended(server, thread)
    parts = [*model.requests[0]["input"][-1]["content"], *model.tool_outputs()[0]]
    assert [opened(part["image_url"]).width for part in parts if "image_url" in part] == [2048, 4096, 2048, 2048]


def test_a_picture_that_fits_keeps_its_bytes():
    assert images.from_url(small := url(saved(Image.new("P", (9, 9))))) == small


def test_a_heavy_picture_becomes_light_enough():
    noise = Image.frombytes("RGB", (1200, 1200), random.Random(0).randbytes(1200 * 1200 * 3))
    fitted = images.from_url(url(saved(noise, compress_level=0)))
    assert (len(fitted) < 5 << 20, fitted[:15], opened(fitted).size) == (True, "data:image/jpeg", noise.size)


def test_a_photograph_stays_upright():
    (exif := Image.Exif())[0x0112] = 6
    assert opened(images.from_url(url(saved(Image.new("RGB", (4096, 64)), "JPEG", exif=exif)))).size == (32, 2048)


@pytest.mark.parametrize(("mode", "grey"), [("L", 128), ("I;16", 128 << 8), ("LA", (128, 255)), ("P", (128,) * 3)])
def test_scaling_keeps_the_colours(mode, grey):
    fitted = opened(images.from_url(url(saved(Image.new(mode, (4096, 8), grey)))))
    assert fitted.getpixel((0, 0)) == (128, 128, 128, 255)


def test_scaling_keeps_every_band_in_place_and_what_is_transparent():
    tall = Image.new("P", (10, 6145))
    tall.putpalette([255, 0, 0, 0, 0, 255])
    tall.paste(1, (0, 3000, 10, 6145))
    fitted = opened(images.from_url(url(saved(tall, transparency=0))))
    column = [fitted.getpixel((0, row)) for row in range(2048)]
    assert ({pixel[3] for pixel in column[:990]}, {*column[1010:]}) == ({0}, {(0, 0, 255, 255)})
