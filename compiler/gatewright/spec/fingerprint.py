"""Short content hashes that do not depend on layout or line ends."""

import codecs
import hashlib
import json
from collections.abc import Iterable

# 64 bits: short enough to review, far more than telling versions of one case apart needs.
_DIGITS = 16
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def fingerprint(value: object) -> str:
    """Hash a JSON value, whatever the order of its keys."""
    return fingerprint_json(_ENCODER.encode(value))


def fingerprint_json(text: str) -> str:
    """Return the `fingerprint` of the value that has this sorted JSON, without spaces."""
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGITS]


def fingerprint_pieces(pieces: Iterable[str]) -> str:
    """Return the `fingerprint` of the value whose sorted JSON, without spaces, comes in pieces."""
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece.encode())
    return digest.hexdigest()[:_DIGITS]


def fingerprint_bytes(content: bytes) -> str:
    """Hash a file's content, whatever its line ends and with or without a byte order mark."""
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()[:_DIGITS]
