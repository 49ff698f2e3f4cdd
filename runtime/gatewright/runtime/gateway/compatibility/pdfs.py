"""Put a PDF before a model whose provider does not take OpenAI's `file` parts."""

import asyncio
import base64
from collections.abc import Mapping
from typing import Any, Literal

from gatewright.runtime.gateway.compatibility.chat_requests import objects_in
from gatewright.runtime.gateway.compatibility.pdf_pages import UnreadablePdf, read_pages
from gatewright.runtime.interface.seams import Unavailable

# `image-url` is the whole file in an image part, which is how Google takes it. `pages` is the text
# and a picture of each page. `text` has a picture only of a page with no text, such as a scan.
PdfForm = Literal["file", "image-url", "pages", "text"]

_PDF_URL_PREFIX = "data:application/pdf;base64,"


def pdfs_in(body: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the content parts of a request that hold a PDF."""
    pdfs = []
    for message in body["messages"]:
        for part in objects_in(message.get("content")):
            if _is_pdf(part):
                pdfs.append(part)
    return pdfs


async def with_pdfs(body: Mapping[str, Any], form: PdfForm) -> Mapping[str, Any]:
    """Return the body with each PDF in another form."""
    if form == "file" or not pdfs_in(body):
        return body

    def rewrite_messages() -> list[dict[str, Any]]:
        return [_rewrite_message(message, form) for message in body["messages"]]

    return {**body, "messages": await asyncio.to_thread(rewrite_messages)}


def _is_pdf(part: object) -> bool:
    file = part.get("file") if isinstance(part, dict) else None
    data = file.get("file_data") if isinstance(file, dict) else None
    return isinstance(data, str) and data.startswith(_PDF_URL_PREFIX)


def _rewrite_message(message: dict[str, Any], form: PdfForm) -> dict[str, Any]:
    if not isinstance(message.get("content"), list):
        return message
    parts: list[object] = []
    for part in message["content"]:
        if _is_pdf(part):
            parts.extend(_parts_for_pdf(part["file"], form))
        else:
            parts.append(part)
    return {**message, "content": parts}


def _parts_for_pdf(file: Mapping[str, Any], form: PdfForm) -> list[dict[str, Any]]:
    """Return the content parts that take the place of one `file` part."""
    if form == "image-url":
        return [_image_part(file["file_data"])]
    name = file.get("filename") or "document.pdf"
    try:
        content = base64.b64decode(file["file_data"].removeprefix(_PDF_URL_PREFIX))
        pages = read_pages(content, "all" if form == "pages" else "textless")
    except (UnreadablePdf, ValueError) as error:
        reason = f"the provider does not take `{name}` as it is, and it cannot be read: {error}"
        raise Unavailable(reason) from None
    parts = []
    for number, page in enumerate(pages, 1):
        parts.append({"type": "text", "text": f"File {name}, page {number}:\n{page.text}"})
        if page.png:
            encoded = base64.b64encode(page.png).decode()
            parts.append(_image_part(f"data:image/png;base64,{encoded}"))
    return parts


def _image_part(url: str) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": url}}
