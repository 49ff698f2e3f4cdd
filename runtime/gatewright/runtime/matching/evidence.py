"""Read the evidence that an agent reports. Workers import this, so it needs no library."""

from collections.abc import Iterator
from typing import Any, NamedTuple

# The keys under which evidence may hold a list of hits, a hit's text, and a hit's names.
_LIST_KEYS = ("hits", "items", "documents", "results")
_TEXT_KEYS = ("snippet", "text", "content", "page_content")
_NAME_KEYS = ("id", "path", "url", "source")


class EvidenceHit(NamedTuple):
    """One document or snippet of an agent's evidence."""

    text: str
    # All that it may be known by, such as its id and its path.
    names: list[str]
    # Whether the agent used it for the answer. It is None if the agent does not say.
    selected: bool | None


def evidence_hits(evidence: Any) -> Iterator[EvidenceHit]:
    """Yield each hit in evidence that is text, a mapping, or a list of those at any depth."""
    if isinstance(evidence, list):
        for item in evidence:
            yield from evidence_hits(item)
    elif isinstance(evidence, dict):
        yield from _hits_in_mapping(evidence)
    elif evidence is not None:
        yield EvidenceHit(str(evidence), [str(evidence)], None)


def _hits_in_mapping(evidence: dict[str, Any]) -> Iterator[EvidenceHit]:
    """Yield the hits that a mapping lists. It is a hit itself if it has text or lists none."""
    list_key = next((key for key in _LIST_KEYS if key in evidence), None)
    if list_key:
        yield from evidence_hits(evidence[list_key])
    text = next((str(evidence[key]) for key in _TEXT_KEYS if evidence.get(key)), "")
    if text or not list_key:
        selected = evidence.get("selected", evidence.get("used_in_output"))
        yield EvidenceHit(text, _hit_names(evidence), None if selected is None else bool(selected))


def _hit_names(hit: dict[str, Any]) -> list[str]:
    metadata = hit.get("metadata")
    fields = metadata | hit if isinstance(metadata, dict) else hit
    return [str(fields[key]) for key in _NAME_KEYS if fields.get(key) is not None]
