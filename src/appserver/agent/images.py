"""Pictures as data URLs that every provider takes. All of these block, and raise OSError or ValueError."""

from __future__ import annotations

import io
import os
import zlib

import pybase64
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_FILE_BYTES = 64 << 20
MAX_SIDE = 2048
# Anthropic takes 5 MiB of base64, and others take more.
MAX_SENT_BYTES = (5 << 20) * 3 // 4
_MAX_NOTES = 1000
_BAND_ROWS = 64
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_PNG = b"\x89PNG\r\n\x1a\n"


def from_file(path: str, detail: str | None = None) -> str:
    if os.stat(path).st_size > MAX_FILE_BYTES or not os.path.isfile(path):
        raise ValueError(f"{path} is not a regular file of {MAX_FILE_BYTES >> 20} MiB or less")
    with open(path, "rb") as file:
        return fitted(file.read(), path, detail)


def from_url(url: str, detail: str | None = None) -> str:
    return fitted(pybase64.b64decode(url.partition(",")[2]), "its data", detail)


def _without_damaged_notes(png: bytes) -> bytes:
    """Viewers skip an optional chunk whose checksum is wrong, such as a colour profile. Pillow refuses the file."""
    kept, start = [_PNG], len(_PNG)
    while len(kept) < _MAX_NOTES and (kind := png[start + 4 : start + 8]).isalpha() and kind != b"IDAT":
        chunk = png[start : start + 12 + int.from_bytes(png[start : start + 4])]
        is_whole = zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        kept.append(chunk if is_whole or kind[:1].isupper() else b"")
        start += len(chunk)
    return png if all(kept) else b"".join([*kept, png[start:]])


def fitted(data: bytes, name: str, detail: str | None) -> str:
    """A picture that fits keeps its bytes."""
    data = _without_damaged_notes(data) if data.startswith(_PNG) else data
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            image.load()
            side = max(image.size) if detail == "original" else MAX_SIDE
            kind = image.format or ""
            if max(image.size) > side or len(data) > MAX_SENT_BYTES or getattr(image, "is_animated", False):
                kind, data = _redrawn(image, side)
    except UnidentifiedImageError:
        raise ValueError(f"{name} is not a PNG, JPEG, GIF or WebP image") from None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{name} cannot be decoded: {error}") from None
    except MemoryError:
        raise ValueError(f"{name} has too many pixels for the memory that is left") from None
    return f"data:image/{kind.lower()};base64,{pybase64.b64encode_as_string(data)}"


def _reduced(source: Image.Image, factor: int) -> Image.Image:
    """In RGBA. It goes band by band, since each whole copy of a large picture would take hundreds of megabytes."""
    (width, height), rows = source.size, factor * _BAND_ROWS
    image = Image.new("RGBA", (-(-width // factor), -(-height // factor)))
    for top in range(0, height, rows):
        band = source.crop((0, top, width, min(top + rows, height)))
        if band.mode == "I;16":
            band = band.point(lambda level: level / 256)
        band = band.convert("RGBA")
        image.paste(band.reduce(factor), (0, top // factor))
    image.info = band.info
    return image


def _redrawn(source: Image.Image, side: int) -> tuple[str, bytes]:
    image = _reduced(source, max(source.size) // side or 1)
    image.thumbnail((side, side))
    ImageOps.exif_transpose(image, in_place=True)
    # Phones save JPEG with more frames, which is called MPO.
    if source.format not in ("JPEG", "MPO"):
        image.save(lossless := io.BytesIO(), "PNG")
        if lossless.tell() <= MAX_SENT_BYTES:
            return "PNG", lossless.getvalue()
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image)
    flat.save(lossy := io.BytesIO(), "JPEG", quality=85)
    return "JPEG", lossy.getvalue()
