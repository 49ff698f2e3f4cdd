"""Change a manifest, and keep the comments, order and layout of the rest."""

import re
from collections.abc import Callable, Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.util import load_yaml_guess_indent

from gatewright.compiler.repository.files import write_atomically
from gatewright.spec.base import Numeral, WrittenFloat

_BETWEEN_DOCUMENTS = re.compile(r"^((?:---|\.\.\.)(?:[ \t]+#.*|[ \t]*)(?:\n|\Z))", re.MULTILINE)


# A manifest as the round-trip parser gives it, comments and all.
Editable = Any


def update_project(file: Path, keys: Sequence[str], values: Mapping[str, object]) -> None:
    """Put `values` in the Project's mapping under `keys`."""

    def change(inner: Editable) -> None:
        for key in keys:
            if inner.get(key) is None:
                inner[key] = {}
            inner = inner[key]
        inner.update(values)

    edit_manifest(file, "Project", None, change)


def edit_manifest(
    file: Path, kind: str, id: str | None, change: Callable[[Editable], None]
) -> None:
    """The file must be valid. A Project, which has no id, is added if there is none."""

    def is_it(each: object) -> bool:
        own = (each.get("kind"), str(each.get("id"))) if isinstance(each, dict) else None
        return own == (kind, str(id))

    content = file.read_bytes()
    parts = _BETWEEN_DOCUMENTS.split(file.read_text("utf-8-sig"))
    likely = (n for n in range(0, len(parts), 2) if kind in parts[n])
    index = next((n for n in likely if any(map(is_it, YAML().load_all(parts[n])))), None)
    if index is None:
        parts += ["---\n" if content.endswith(b"\n") else "\n---\n", f"kind: {kind}\n"]
        index = len(parts) - 1
    parts[index] = _updated(parts[index], is_it, change)

    text = "".join(parts).replace("\n", "\r\n" if b"\r\n" in content else "\n")
    write_atomically(file, text.encode("utf-8-sig" if content.startswith(b"\xef") else "utf-8"))


def _updated(text: str, is_it: Callable[[object], bool], change: Callable[[Editable], None]) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    documents = list(yaml.load_all(text))
    if len(documents) == 1:
        _, sequence, offset = load_yaml_guess_indent(text)
        first = re.search(r"^( +)[^\s#-]", text, re.MULTILINE)
        mapping = len(first[1]) if first else 2
        yaml.indent(mapping, (offset or 0) + 2 if sequence else 2, offset or 0)

    change(next(filter(is_it, documents)))
    yaml.dump_all(documents, written := StringIO())
    return written.getvalue()


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Representer.add_representer(Numeral, lambda to, text: to.represent_str(str(text)))
_Representer.add_representer(
    WrittenFloat, lambda to, number: to.represent_scalar("tag:yaml.org,2002:float", number.text)
)


def as_yaml(value: object) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 100
    yaml.indent(2, 4, 2)
    # Values as the reader gives them, and a value that is used twice written twice.
    yaml.Representer = _Representer
    yaml.dump(value, text := StringIO())
    return text.getvalue()
