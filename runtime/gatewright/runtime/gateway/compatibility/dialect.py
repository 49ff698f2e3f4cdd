"""How one provider wants a chat request written, and how its refusals reveal that."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from gatewright.compiler.plan import Endpoint, Target
from gatewright.runtime.gateway.compatibility.formats import FormatForm, next_format, with_format
from gatewright.runtime.gateway.compatibility.pdfs import PdfForm, pdfs_in, with_pdfs
from gatewright.runtime.gateway.compatibility.reasoning import (
    ReasoningForm,
    next_reasoning,
    with_reasoning_form,
)
from gatewright.runtime.gateway.compatibility.settings import (
    refused_setting,
    refuses_system_role,
    without_system_role,
)
from gatewright.runtime.gateway.compatibility.tool_names import ToolAliases
from gatewright.spec.providers import PRESETS

_OTHER_TOKEN_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_UNKNOWN_PARAMETER = re.compile(r"(?i)unsupported|not supported|unrecognized|not permitted")
_ABOUT_TOOLS = re.compile(r"(?i)tool|function|\bname\b")
_ABOUT_PARTS = re.compile(
    r"(?i)\bfiles?\b|pdf|image|(media|mime).?type|content.{0,12}(type|part)|messages.{1,16}content"
)
_ABOUT_LENGTH = re.compile(r"(?i)context.(length|window)|prompt is too long")
_GOOGLE_FILE_REFUSAL = "invalid content part type"
_PRESET_BY_HOST = {urlsplit(preset.base_url).netloc: name for name, preset in PRESETS.items()}


@dataclass(frozen=True)
class Dialect:
    """The ways in which a request departs from how it was built. The default changes nothing."""

    swaps_token_limit: bool = False
    renames_tools: bool = False
    reasoning: ReasoningForm = "as-given"
    format: FormatForm = "as-given"
    pdfs: PdfForm = "file"
    dropped_settings: frozenset[str] = frozenset()
    has_system_role: bool = True


def known_dialect(target: Target) -> Dialect:
    """Return what the preset, or the host of the base URL, says before any request is made."""
    assert target.model and target.endpoint
    preset = target.model.provider or _PRESET_BY_HOST.get(urlsplit(target.endpoint.base_url).netloc)
    if preset == "anthropic":
        # It may drop a `file` part without a word, so there is no refusal to learn from.
        return Dialect(renames_tools=True, pdfs="pages")
    if preset is None and "claude" in target.model.name.lower():
        # A proxy may pass the request on to Anthropic unchanged.
        return Dialect(pdfs="pages")
    if preset == "google":
        return Dialect(pdfs="image-url")
    return Dialect(renames_tools=preset == "openai")


async def with_dialect(body: Mapping[str, Any], dialect: Dialect) -> Mapping[str, Any]:
    """Return the request body as a provider with this dialect takes it."""
    if dialect.swaps_token_limit:
        body = {_OTHER_TOKEN_LIMIT.get(key, key): value for key, value in body.items()}
    if dialect.renames_tools:
        body = ToolAliases(body).apply_to_request(body)
    body = with_reasoning_form(body, dialect.reasoning)
    body = with_format(body, dialect.format)
    if dialect.dropped_settings:
        body = {key: value for key, value in body.items() if key not in dialect.dropped_settings}
    if not dialect.has_system_role:
        body = without_system_role(body)
    return await with_pdfs(body, dialect.pdfs)


def next_dialect(
    dialect: Dialect, body: Mapping[str, Any], refusal: str, endpoint: Endpoint
) -> Dialect | None:
    """Return the dialect to try next, or None if the refusal is about something else.

    `body` is the request as it was built. No step undoes an earlier one, so the tries end.
    """
    if _ABOUT_LENGTH.search(refusal):
        return None
    if not dialect.swaps_token_limit and _refuses_token_limit(body, refusal):
        return replace(dialect, swaps_token_limit=True)
    for_helper = _next_for_helper(dialect, body, refusal) if endpoint.is_helper else None
    if for_helper:
        return for_helper
    reasoning_form = next_reasoning(dialect.reasoning, refusal)
    if reasoning_form:
        return replace(dialect, reasoning=reasoning_form)
    format_form = next_format(dialect.format, refusal)
    if format_form and endpoint.is_format_optional:
        return replace(dialect, format=format_form)
    if not dialect.renames_tools and _refuses_tool_names(body, refusal):
        return replace(dialect, renames_tools=True)
    if dialect.pdfs != "text" and _refuses_pdfs(body, refusal):
        return replace(dialect, pdfs=_next_pdf_form(dialect.pdfs, body, refusal))
    return None


def _next_for_helper(dialect: Dialect, body: Mapping[str, Any], refusal: str) -> Dialect | None:
    """Give up what was refused. An agent under test never does, as it would be another agent."""
    sent = {key: value for key, value in body.items() if key not in dialect.dropped_settings}
    setting = refused_setting(sent, refusal)
    if setting:
        return replace(dialect, dropped_settings=dialect.dropped_settings | {setting})
    if dialect.has_system_role and refuses_system_role(refusal):
        return replace(dialect, has_system_role=False)
    return None


def _refuses_token_limit(body: Mapping[str, Any], refusal: str) -> bool:
    for sent_key, other_key in _OTHER_TOKEN_LIMIT.items():
        is_named = sent_key in body and sent_key in refusal
        if is_named and (other_key in refusal or _UNKNOWN_PARAMETER.search(refusal)):
            return True
    return False


def _refuses_tool_names(body: Mapping[str, Any], refusal: str) -> bool:
    return bool(_ABOUT_TOOLS.search(refusal) and ToolAliases(body).aliases)


def _refuses_pdfs(body: Mapping[str, Any], refusal: str) -> bool:
    return bool(_ABOUT_PARTS.search(refusal) and pdfs_in(body))


def _next_pdf_form(form: PdfForm, body: Mapping[str, Any], refusal: str) -> PdfForm:
    """Offer images only to models known to take them, since others answer with a 404 or a 500."""
    if form != "file":
        return "text"
    model = str(body.get("model")).lower()
    if "claude" in model:
        return "pages"
    if "gemini" in model or _GOOGLE_FILE_REFUSAL in refusal.lower():
        return "image-url"
    return "text"
