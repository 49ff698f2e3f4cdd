"""The three objects that may stand for a value in a stored recording, or in a piece.

- `{"$piece": NAME}` is the value in the file `_pieces/NAME.json`.
- `{"$copy": POINTER, "from": 0, "to": 5}` is an earlier value of the recording, or a slice of it.
- `{"$join": [...]}` is these texts, or these lists, one after the other.
"""

import re

PIECE = "$piece"
COPY = "$copy"
JOIN = "$join"

# A request's own key of this form is stored with one more `$`.
_LIKE_A_REFERENCE = re.compile(r"\$+(?:piece|copy|join)")


def escape_key(key: str) -> str:
    """Return a key as it is stored."""
    return f"${key}" if _LIKE_A_REFERENCE.fullmatch(key) else key


def unescape_key(key: str) -> str:
    """Return the key that a stored one stands for."""
    return key[1:] if _LIKE_A_REFERENCE.fullmatch(key) else key


def pointer_to(parent: str, key: str | int) -> str:
    """Return the JSON pointer of a value in a list or an object."""
    step = str(key).replace("~", "~0").replace("/", "~1")
    return f"{parent}/{step}"


def steps_of(pointer: str) -> list[str]:
    """Return the keys and the indexes in a JSON pointer."""
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
