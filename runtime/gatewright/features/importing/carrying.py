"""What every importer shares: reading a file, saying what is left behind, and writing an Eval."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from gatewright.compiler.drafts import Drafts, Written, as_id, as_lines, said
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.json_reader import read_json
from gatewright.compiler.readers.source import Document, read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.resolving.metadata_checks import READ_KEYS
from gatewright.compiler.validating.literal_secrets import literal_secrets
from gatewright.spec.base import as_list, as_text
from gatewright.spec.diagnostics import Code, Location
from gatewright.spec.registry import SCORER_FILE_KEY

_PLACEHOLDER = "$SECRET"
_DEFAULT_JUDGE = {"name": "gpt-4.1-mini"}


def mapping(value: object) -> Mapping[str, object]:
    return value if isinstance(value, dict) else {}


def items(document: Document) -> Iterator[Document]:
    value, place = document
    return (Document(each, place.item(value, n)) for n, each in enumerate(as_list(value)))


def inner(document: Document, key: str) -> Document:
    return Document(mapping(document.value).get(key), document.place / key)


def text(value: object) -> str:
    return "" if value is None else str(as_text(value))


def inert(metadata: Mapping[str, object]) -> Mapping[str, object]:
    """Another tool's notes, kept from being read as checks."""
    return {"imported": metadata} if metadata.keys() & READ_KEYS else metadata


def criterion(value: object) -> str:
    """Its author knew nothing of our placeholders."""
    return text(value).replace("{{", "\\{{")


@dataclass
class Carrier:
    drafts: Drafts
    problems: Problems = field(default_factory=Problems)
    counts: dict[str, int] = field(default_factory=dict)
    _taken: dict[str, list[str]] = field(default_factory=dict)

    def read(self, file: Path, named_at: Place | None = None) -> Document | None:
        source = read_source(file, named_at or Location(file), self.problems)
        if source and file.suffix.lower() == ".json":
            return read_json(source, self.problems)
        empty = Document({}, self.top_of(file))
        return next(iter(read_yaml(source, self.problems).documents), empty) if source else None

    def top_of(self, file: Path) -> Place:
        return Place(lambda path, on_key: Location(file))

    def leave(
        self, where: Place | Location, what: str, hint: str = "nothing here does the same"
    ) -> None:
        self.problems.warning(Code.NOT_IMPORTED, where, what, hint)

    def leave_others(self, document: Document, carried: Collection[str]) -> None:
        """Every key but these that says something."""
        for key in said(mapping(document.value)).keys() - {*carried}:
            self.leave((document.place / key).key_location, f"`{key}` is not carried over")

    def new_id(self, kind: str, name: str, where: Place | None = None) -> str:
        """One that nothing else of this kind was given. With `where`, a change is listed."""
        taken = self._taken.setdefault(kind, [])
        taken.append(id := as_id(name, taken))
        if where and name and id != name:
            hint = "an id is unique, and has up to 60 ASCII letters, digits, `.`, `_` and `-`"
            self.leave(where, f"`{name}` is now `{id}`", hint)
        return id

    def add(self, folder: str, where: Place, *manifests: Written) -> None:
        for each in manifests:
            kind = str(each["kind"]).lower()
            self.counts[kind] = self.counts.get(kind, 0) + 1
        kept = (self._unsecret(each, where) for each in manifests)
        self.drafts.add(f"{folder}/{manifests[0]['id']}.yaml", *kept)

    def _unsecret(self, manifest: Written, where: Place) -> Written:
        kept: Any = deepcopy(manifest)
        for path, secret in [*literal_secrets(kept)]:
            holder = reduce(getitem, path[:-1], kept)
            holder[path[-1]] = text(holder[path[-1]]).replace(secret, _PLACEHOLDER)
            self.problems.hide(secret)
            what = f"a secret in `{path[0]}` of `{manifest['id']}` is written as `{_PLACEHOLDER}`"
            self.leave(where, what, "keep it in a variable, named under `secrets`")
        return said(kept)

    def add_eval(
        self, id: str, cases: list[Written], where: Place, *more: Written, **keys: object
    ) -> None:
        """A rubric gets a judge, or it would pass any answer."""
        plan = self.drafts.plan
        if not cases:
            self.problems.error(
                Code.EMPTY_EVAL, where, "no case can be carried over", "see the warnings"
            )
            return
        has_judge = plan.manifests.project and plan.manifests.project.manifest.judge
        needs_judge = any("rubric" in case for case in cases)
        if needs_judge and not (has_judge or SCORER_FILE_KEY in keys):
            keys["judge"] = {"model": keys.pop("grader", None) or _DEFAULT_JUDGE}
            self.leave(
                where,
                "some cases have a rubric, so the Eval names a judge",
                "check its `model`",
            )
        keys.pop("grader", None)
        self.drafts.files[plan.root / "evals" / f"{id}.jsonl"] = as_lines(cases)
        self.counts["case"] = self.counts.get("case", 0) + len(cases)
        self.add("evals", where, {"kind": "Eval", "id": id, "cases": f"{id}.jsonl", **keys}, *more)


class Ids:
    """Other tools allow a name twice, or over several lines."""

    def __init__(self) -> None:
        self._uses = Counter[str]()

    def take(self, name: str) -> str:
        self._uses[stem := " ".join(name.split())[:190]] += 1
        return stem if self._uses[stem] == 1 else self.take(f"{stem[:180]} ({self._uses[stem]})")
