"""Short content hashes that do not depend on layout or line ends."""

import codecs
import hashlib
import json

# 64 bits: short enough to review, far more than telling versions of one case apart needs.
_DIGITS = 16
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def fingerprint(value: object) -> str:
    """Hash a JSON value, whatever the order of its keys."""
    return hashlib.sha256(_ENCODER.encode(value).encode()).hexdigest()[:_DIGITS]


def fingerprint_bytes(content: bytes) -> str:
    """Hash a file's content, whatever its line ends and with or without a byte order mark."""
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()[:_DIGITS]
