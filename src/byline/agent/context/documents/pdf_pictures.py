"""A PDF's pages as pictures. PDFium is native code, so it runs in a child process with limits."""

import base64
import io
import resource
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

_SECONDS = 60
_MOST_MEMORY = 2 * 2**30
_LONGEST_SIDE = 1568  # Providers scale down what is larger.


def render(data: bytes, pages: Sequence[int]) -> list[str]:
    """JPEGs in base64, for `pages` in order. There are fewer if one cannot be drawn."""
    # -P and the working folder keep a workspace's files from being imported in place of ours.
    command = [sys.executable, "-P", __file__, *map(str, pages)]
    try:
        printed = subprocess.run(
            command, input=data, capture_output=True, cwd="/", env={}, timeout=_SECONDS
        ).stdout
    except subprocess.TimeoutExpired as error:
        printed = error.stdout or b""
    return printed.decode().split("\n")[:-1]


def _main() -> None:
    for limit, most in ((resource.RLIMIT_DATA, _MOST_MEMORY), (resource.RLIMIT_CPU, _SECONDS)):
        with suppress(ValueError):  # It is lower already.
            resource.setrlimit(limit, (most, most))
    import pypdfium2

    document = pypdfium2.PdfDocument(sys.stdin.buffer.read())
    document.init_forms()  # Or what was filled in would not show.
    for number in sys.argv[1:]:
        page, picture = document[int(number) - 1], io.BytesIO()
        drawn = page.render(scale=_LONGEST_SIDE / max(page.get_size())).to_pil()
        drawn.convert("RGB").save(picture, "JPEG", quality=80)
        print(base64.b64encode(picture.getvalue()).decode(), flush=True)


if __name__ == "__main__":
    _main()
