"""Read the pages of a PDF as text and as pictures."""

import struct
import threading
import zlib
from contextlib import closing
from functools import lru_cache
from typing import Any, Literal, NamedTuple

Pictures = Literal["all", "textless", "none"]

# Enough to read small print. Providers scale a larger picture down.
_LONGEST_SIDE = 1500
# Providers limit the images in a request. A longer document gets them only where it has no text.
_MOST_PAGES_ALL_PICTURED = 20
# PDFium must not be entered by two threads, even for different documents.
_PDFIUM = threading.Lock()


class UnreadablePdf(Exception):
    """The file is damaged, needs a password, or is no PDF."""


class Page(NamedTuple):
    text: str
    png: bytes | None


@lru_cache(maxsize=8)
def read_pages(content: bytes, pictures: Pictures) -> tuple[Page, ...]:
    """Return each page's text, and a picture of the pages that `pictures` names."""
    import pypdfium2

    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(content)) as document:
            if pictures == "all" and len(document) > _MOST_PAGES_ALL_PICTURED:
                pictures = "textless"
            return tuple(_read(page, pictures) for page in document)
    except pypdfium2.PdfiumError as error:
        raise UnreadablePdf(str(error)) from None


def _read(page: Any, pictures: Pictures) -> Page:
    with closing(page), closing(page.get_textpage()) as words:
        text = words.get_text_bounded().replace("\r\n", "\n").strip()
        is_blank = next(page.get_objects(), None) is None
        is_wanted = pictures == "all" or (pictures == "textless" and not text)
        return Page(text, _picture(page) if is_wanted and not is_blank else None)


def _picture(page: Any) -> bytes:
    """Draw the page as a PNG, whose rows each start with a byte that says "no filter"."""
    scale = _LONGEST_SIDE / max(page.get_size())
    with closing(page.render(scale=scale, rev_byteorder=True)) as bitmap:
        rows = b"".join(b"\0" + row[:, :3].tobytes() for row in bitmap.to_numpy())
        # Eight bits each of red, green and blue.
        header = struct.pack(">IIBBBBB", bitmap.width, bitmap.height, 8, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
