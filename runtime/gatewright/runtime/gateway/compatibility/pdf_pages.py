"""Read the pages of a PDF as text and as pictures."""

import struct
import threading
import zlib
from contextlib import closing
from functools import lru_cache
from typing import Any, Literal, NamedTuple

Pictures = Literal["all", "textless", "none"]

# Enough to read small print. Providers scale a larger picture down.
_LONGEST_SIDE_PIXELS = 1500
# Providers limit the images in a request. A longer document gets them only where it has no text.
_MAX_PAGES_ALL_PICTURED = 20
# PDFium must not be entered by two threads, even for different documents.
_PDFIUM = threading.Lock()
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


class UnreadablePdf(Exception):
    """The file is damaged, needs a password, or is no PDF."""


class Page(NamedTuple):
    """The text of one page, and its picture if one was asked for."""

    text: str
    png: bytes | None


@lru_cache(maxsize=8)
def read_pages(content: bytes, pictures: Pictures) -> tuple[Page, ...]:
    """Return each page's text, and a picture of the pages that `pictures` names."""
    import pypdfium2

    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(content)) as document:
            if pictures == "all" and len(document) > _MAX_PAGES_ALL_PICTURED:
                pictures = "textless"
            return tuple(_read_page(page, pictures) for page in document)
    except pypdfium2.PdfiumError as error:
        raise UnreadablePdf(str(error)) from None


def _read_page(page: Any, pictures: Pictures) -> Page:
    with closing(page), closing(page.get_textpage()) as text_page:
        text = text_page.get_text_bounded().replace("\r\n", "\n").strip()
        is_blank = next(page.get_objects(), None) is None
        is_wanted = pictures == "all" or (pictures == "textless" and not text)
        if is_blank or not is_wanted:
            return Page(text, png=None)
        return Page(text, _render_png(page))


def _render_png(page: Any) -> bytes:
    """Draw the page as a PNG, whose rows each start with a byte that says "no filter"."""
    scale = _LONGEST_SIDE_PIXELS / max(page.get_size())
    with closing(page.render(scale=scale, rev_byteorder=True)) as bitmap:
        rows = b"".join(b"\0" + row[:, :3].tobytes() for row in bitmap.to_numpy())
        # Eight bits each of red, green and blue.
        header = struct.pack(">IIBBBBB", bitmap.width, bitmap.height, 8, 2, 0, 0, 0)
    chunks = [
        _png_chunk(b"IHDR", header),
        _png_chunk(b"IDAT", zlib.compress(rows)),
        _png_chunk(b"IEND", b""),
    ]
    return _PNG_SIGNATURE + b"".join(chunks)


def _png_chunk(kind: bytes, content: bytes) -> bytes:
    length = struct.pack(">I", len(content))
    checksum = struct.pack(">I", zlib.crc32(kind + content))
    return length + kind + content + checksum
