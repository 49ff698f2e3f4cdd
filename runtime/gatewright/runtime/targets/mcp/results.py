"""Turn the result of an MCP tool into the text that a model is given."""

import base64
import json

from gatewright.runtime.gateway.compatibility.pdf_pages import UnreadablePdf, read_pages
from gatewright.runtime.targets.mcp.library import McpJson


def result_text(result: McpJson) -> str:
    """Return the content, or else `structuredContent`, which mostly repeats it, as JSON."""
    block_texts = [_block_text(block) for block in result["content"]]
    texts = [text for text in block_texts if text]
    if not texts and result["structuredContent"] is not None:
        return json.dumps(result["structuredContent"], ensure_ascii=False)
    return "\n".join(texts)


def _block_text(block: McpJson) -> str:
    kind = block["type"]
    if kind == "text":
        return str(block["text"])
    if kind == "resource_link":
        return _link_text(block)
    if kind != "resource":
        # A tool's message holds only text.
        return f"[{kind}]"
    resource = block["resource"]
    if "text" in resource:
        return f"[resource {resource['uri']}]\n{resource['text']}"
    return _blob_text(resource)


def _link_text(link: McpJson) -> str:
    details = [link["title"] or link["name"], link["mimeType"], link["description"]]
    summary = ", ".join(detail for detail in details if detail)
    return f"[resource link {link['uri']}] {summary}"


def _blob_text(resource: McpJson) -> str:
    """Return the text in a blob, or else its type and size."""
    label = f"[resource {resource['uri']}]"
    try:
        content = base64.b64decode(resource["blob"])
    except ValueError:
        return f"{label} data that is not valid base64"
    text = _text_in(content)
    if text:
        return f"{label}\n{text}"
    return f"{label} {resource['mimeType'] or 'binary'}, {len(content):,} bytes"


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
