"""Making an image file fit to send. One that a provider rejects would spoil every later call."""

import base64
import io

from byline.core.conversation import Image
from byline.core.errors import BylineError

_SIGNATURES = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")
# The lowest of the providers' limits: 5 MB in base64, and the size allowed among many images.
_MOST_BYTES = 3_750_000
_LONGEST_SIDE = 2000


def is_image(data: bytes) -> bool:
    return data.startswith(_SIGNATURES) or (data[:4] == b"RIFF" and data[8:12] == b"WEBP")


def sendable(data: bytes) -> Image:
    from PIL import Image as Pillow
    from PIL import ImageOps

    try:
        picture = Pillow.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP"))
        picture.load()
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError):
        raise BylineError("The image is damaged, or too large to open.") from None
    kind = picture.format or ""
    fits = len(data) <= _MOST_BYTES and max(picture.size) <= _LONGEST_SIDE
    if not fits or getattr(picture, "is_animated", False):
        upright = ImageOps.exif_transpose(picture).convert("RGBA")
        upright.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        flat = Pillow.new("RGB", upright.size, "white")
        flat.paste(upright, mask=upright)
        smaller, kind = io.BytesIO(), "JPEG"
        flat.save(smaller, kind, quality=85)
        data = smaller.getvalue()
    return Image(f"image/{kind.lower()}", base64.b64encode(data).decode())
