"""Count tokens without a model: by an estimate, or with a tokenizer's file."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location
from gatewright.spec.extras import how_to_add
from gatewright.spec.fingerprint import fingerprint_bytes

# Pieces of about the size that byte-pair vocabularies keep whole. Baselines store counts made with
# it, so a change needs a new name for the method.
_TOKEN_LIKE = re.compile(
    r"[A-Z]?[a-z]{1,9}|[A-Z]{1,4}|\d{1,2}|[!-/:-@\[-`{-~]{1,3}|\s{2,16}|\n|[\x80-\u07ff]{1,2}|\S"
)
_FINGERPRINT_LENGTH = 8


class TokenCounter(NamedTuple):
    """A way to count the tokens of a text."""

    # Counts are comparable only where this is the same.
    method: str
    count: Callable[[str], int]


@cache
def token_counter(tokenizer: Path | None) -> TokenCounter:
    """Return a counter that uses a `tokenizer.json`, or one that estimates if there is none."""
    if tokenizer is None:
        return TokenCounter("estimate", _estimate_tokens)
    return _load_tokenizer(tokenizer)


def _estimate_tokens(text: str) -> int:
    return len(_TOKEN_LIKE.findall(text))


def _load_tokenizer(file: Path) -> TokenCounter:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        message = "counting with a tokenizer needs the package `tokenizers`"
        hint = f"{how_to_add('tokenizers')}; or do without the tokenizer"
        raise BadInput(Diagnostic(Code.USAGE, message, hint)) from None

    fingerprint = fingerprint_bytes(file.read_bytes())[:_FINGERPRINT_LENGTH]
    try:
        tokenizer = Tokenizer.from_file(str(file))
        # From version 1.0 on, only a compiled tokenizer can encode.
        encoder: Any = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:
        message = f"cannot read the tokenizer: {error}"
        hint = "name a `tokenizer.json`, as models on Hugging Face have"
        raise BadInput(Diagnostic(Code.UNREADABLE_FILE, message, hint, Location(file))) from None

    def count(text: str) -> int:
        return len(encoder.encode(text, add_special_tokens=False).ids)

    return TokenCounter(f"tokenizer:{fingerprint}", count)
