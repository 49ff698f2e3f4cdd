"""Turn the result of an MCP tool into the text that a model is given."""

import base64
import json
from typing import TYPE_CHECKING

from gatewright.runtime.gateway.compatibility.pdf_pages import UnreadablePdf, read_pages

if TYPE_CHECKING:
    from mcp.types import BlobResourceContents, CallToolResult, ContentBlock, ResourceLink


def result_text(result: "CallToolResult") -> str:
    """Return the content, or else `structuredContent`, which mostly repeats it, as JSON."""
    block_texts = [_block_text(block) for block in result.content]
    texts = [text for text in block_texts if text]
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
    details = [link.title or link.name, link.mime_type, link.description]
    summary = ", ".join(detail for detail in details if detail)
    return f"[resource link {link.uri}] {summary}"


def _blob_text(resource: "BlobResourceContents") -> str:
    """Return the text in a blob, or else its type and size."""
    try:
        content = base64.b64decode(resource.blob)
    except ValueError:
        return f"[resource {resource.uri}] data that is not valid base64"
    text = _text_in(content)
    if text:
        return f"[resource {resource.uri}]\n{text}"
    return f"[resource {resource.uri}] {resource.mime_type or 'binary'}, {len(content):,} bytes"


def _text_in(content: bytes) -> str | None:
    """Return the text of a PDF or of a UTF-8 file, or None for anything else."""
    if content.startswith(b"%PDF-"):
        return _text_of_pdf(content)
    if b"\0" in content:
        return None
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None


def _text_of_pdf(content: bytes) -> str | None:
    try:
        return "\n\n".join(page.text for page in read_pages(content, "none") if page.text)
    except (UnreadablePdf, UnicodeDecodeError):
        return None
