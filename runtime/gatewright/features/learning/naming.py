"""What the names of files and classes say about agents, in any language."""

import re
from pathlib import Path

_AGENT_WORD = re.compile(r"agent|bot|assistant|chat|support")


def suggests_agent(name: str) -> bool:
    """Tell whether a name has a word such as `agent` or `bot` in it."""
    return bool(_AGENT_WORD.search(name))


def id_from_file(file: Path) -> str:
    """Return the file's name without its suffix, or its folder's for one like `__main__.py`."""
    return file.parent.name if file.stem.startswith("__") else file.stem
