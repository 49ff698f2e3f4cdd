"""Turn the result of an MCP tool into the text that a model is given."""

import base64
import json
from contextlib import suppress
from typing import TYPE_CHECKING

from gatewright.runtime.gateway.compatibility.pdf_pages import UnreadablePdf, read_pages

if TYPE_CHECKING:
    from mcp.types import BlobResourceContents, CallToolResult, ContentBlock, ResourceLink


def result_text(result: "CallToolResult") -> str:
    """Return the content, or else `structuredContent`, which mostly repeats it, as JSON."""
    texts = [text for block in result.content if (text := _block_text(block))]
    if not texts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(texts)


def _block_text(block: "ContentBlock") -> str:
    from mcp.types import TextResourceContents

    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return _link_text(block)
    if block.type != "resource":
        # A tool's message holds only text.
        return f"[{block.type}]"
    if isinstance(block.resource, TextResourceContents):
        return f"[resource {block.resource.uri}]\n{block.resource.text}"
    return _blob_text(block.resource)


def _link_text(link: "ResourceLink") -> str:
    about = ", ".join(filter(None, [link.title or link.name, link.mime_type, link.description]))
    return f"[resource link {link.uri}] {about}"


def _blob_text(resource: "BlobResourceContents") -> str:
    """Give the text in a blob where it has any, and else say what it is."""
    try:
        content = base64.b64decode(resource.blob)
    except ValueError:
        return f"[resource {resource.uri}] data that is not valid base64"
    if text := _text_in(content):
        return f"[resource {resource.uri}]\n{text}"
    return f"[resource {resource.uri}] {resource.mime_type or 'binary'}, {len(content):,} bytes"


def _text_in(content: bytes) -> str | None:
    with suppress(UnreadablePdf, UnicodeDecodeError):
        if content.startswith(b"%PDF-"):
            return "\n\n".join(page.text for page in read_pages(content, "none") if page.text)
        if b"\0" not in content:
            return content.decode("utf-8-sig")
    return None
