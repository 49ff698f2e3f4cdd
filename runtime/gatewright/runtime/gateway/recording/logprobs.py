"""Keep a secret out of the log probabilities of a reply, which spell it once more in tokens."""

from collections.abc import Iterator
from typing import Any

from gatewright.runtime.gateway.recording.deltas import (
    Piece,
    joined,
    replace_spans,
    texts_in_pieces,
)
from gatewright.runtime.records.redaction.marks import Marks

# The lists beside a token that give it away, and the lists of tokens that have no other form.
_BESIDE_A_TOKEN = ("bytes", "top_logprobs")
_LISTS_OF_TOKENS = ("tokens", "token_ids", "prompt_token_ids", "topCandidates")
_TOKEN_IDS = ("id", "tokenId", "token_id")


def hide_in_logprobs(bodies: Any, marks: Marks, *, was_spoken: bool) -> None:
    """Empty the tokens of each secret. `was_spoken` says that the reply's text held one."""
    texts = [_chosen(pieces) for pieces in texts_in_pieces(bodies, {"token"})]
    touched = []
    for pieces in texts:
        touched += replace_spans(pieces, marks.spans(joined(pieces)))
    if was_spoken and not touched:
        # The tokens do not add up to the text, as where they split its characters.
        touched = [piece for pieces in texts for piece in pieces]
        for piece in touched:
            piece.parent[piece.key] = ""
    for piece in touched:
        _clear_entry(piece.parent)
    if was_spoken:
        for record in _objects_in(bodies):
            _clear_lists(record)


def _chosen(pieces: list[Piece]) -> list[Piece]:
    """Leave out what is called a token and has no probability, as an argument of a tool may be."""
    return [piece for piece in pieces if piece.parent.keys() & {"logprob", "logProbability"}]


def _clear_entry(entry: dict[str, Any]) -> None:
    for key in _BESIDE_A_TOKEN:
        if entry.get(key):
            entry[key] = []
    for key in _TOKEN_IDS:
        if key in entry:
            entry[key] = 0


def _clear_lists(record: dict[str, Any]) -> None:
    if not record.keys() & {"token_logprobs", "chosenCandidates", "finish_reason"}:
        return
    keys = [*_LISTS_OF_TOKENS, "top_logprobs", "token_logprobs", "text_offset"]
    for key in keys:
        if isinstance(record.get(key), list):
            record[key] = []


def _objects_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _objects_in(item)
