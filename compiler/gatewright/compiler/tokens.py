"""Count tokens with no model: by an estimate, or with a tokenizer's file."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location
from gatewright.spec.fingerprint import fingerprint_bytes

# Pieces of about the size that byte-pair vocabularies keep whole. Baselines store counts made with
# it, so a change needs a new name for the method.
_PIECE = re.compile(
    r"[A-Z]?[a-z]{1,9}|[A-Z]{1,4}|\d{1,2}|[!-/:-@\[-`{-~]{1,3}|\s{2,16}|\n|[\x80-\u07ff]{1,2}|\S"
)


class TokenCounter(NamedTuple):
    # Counts are comparable only where this is the same.
    method: str
    count: Callable[[str], int]


@cache
def token_counter(tokenizer: Path | None) -> TokenCounter:
    if tokenizer is None:
        return TokenCounter("estimate", lambda text: len(_PIECE.findall(text)))
    try:
        from tokenizers import Tokenizer
    except ImportError:
        hint = "install Gatewright with its extra `tokenizers`, or do without the tokenizer"
        message = "counting with a tokenizer needs the package `tokenizers`"
        raise BadInput(Diagnostic(Code.USAGE, message, hint)) from None
    content = tokenizer.read_bytes()
    try:
        loaded = Tokenizer.from_file(str(tokenizer)).compile()
    except Exception as error:
        message = f"cannot read the tokenizer: {error}"
        hint = "name a `tokenizer.json`, as models on Hugging Face have"
        where = Location(tokenizer)
        raise BadInput(Diagnostic(Code.UNREADABLE_FILE, message, hint, where)) from None

    def count(text: str) -> int:
        return len(loaded.encode(text, add_special_tokens=False).ids)

    return TokenCounter(f"tokenizer:{fingerprint_bytes(content)[:8]}", count)
