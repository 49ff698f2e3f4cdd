"""Short content hashes that do not depend on layout or line ends."""

import hashlib
import json

# 64 bits: short enough to review, far more than telling versions of one case apart needs.
_DIGITS = 16
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def fingerprint(value: object) -> str:
    """Hash a JSON value, whatever the order of its keys."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:_DIGITS]


def fingerprint_bytes(content: bytes) -> str:
    content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()[:_DIGITS]
