"""The state of one import: the manifests drafted so far, and the warnings of what is left out."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal

from gatewright.compiler.drafts import (
    DraftMapping,
    Drafts,
    as_id,
    as_json_lines,
    without_empty_values,
)
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.json_reader import read_json, read_json_values
from gatewright.compiler.readers.source import Document, read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.validating.literal_secrets import literal_secrets
from gatewright.features.importing.documents import mapping_of, text_of, top_of_file
from gatewright.spec.diagnostics import Code, Location
from gatewright.spec.registry import SCORER_FILE_KEY

# Ids are unique within each of these. Agents and Workloads are both targets.
IdKind = Literal["target", "eval", "gate", "brief"]

_SECRET_PLACEHOLDER = "$SECRET"
_DEFAULT_JUDGE_MODEL = {"name": "gpt-4.1-mini"}


class Conversion:
    """What an importer reads files with, adds manifests to, and reports its losses to."""

    def __init__(self, drafts: Drafts) -> None:
        self.drafts = drafts
        self.problems = Problems()
        # How many were drafted of each "agent", "case" and so on, in the order of the first.
        self.counts: Counter[str] = Counter()
        self._taken_ids: dict[IdKind, list[str]] = {}

    def read(self, file: Path, named_at: Place | None = None) -> Document | None:
        """Parse a JSON file, or the first document of a YAML file. Report one that is broken."""
        source = read_source(file, named_at or Location(file), self.problems)
        if source is None:
            return None
        if file.suffix.lower() == ".json":
            return read_json(source, self.problems)
        documents = read_yaml(source, self.problems).documents
        return documents[0] if documents else Document({}, top_of_file(file))

    def read_json_lines(self, file: Path, named_at: Place | None = None) -> list[Document]:
        """Parse a file that has one JSON value a line. Report the lines that are broken."""
        source = read_source(file, named_at, self.problems)
        if source is None:
            return []
        return [row for row in read_json_values(source, self.problems) if row is not None]

    def warn(
        self, where: Place | Location, message: str, hint: str = "nothing here does the same"
    ) -> None:
        """Tell the user of something that is left out, or not imported as it was written."""
        self.problems.warning(Code.NOT_IMPORTED, where, message, hint)

    def warn_of_other_keys(self, document: Document, imported_keys: Collection[str]) -> None:
        """Warn of every key that has a value and is not among those that are imported."""
        for key in without_empty_values(mapping_of(document.value)):
            if key not in imported_keys:
                self.warn((document.place / key).key_location, f"`{key}` is not carried over")

    def allocate_id(self, kind: IdKind, name: str, named_at: Place | None = None) -> str:
        """Return a valid id that nothing else of this kind was given.

        With `named_at`, warn there if the id differs from the name.
        """
        taken = self._taken_ids.setdefault(kind, [])
        new_id = as_id(name, taken)
        taken.append(new_id)
        if named_at and name and new_id != name:
            hint = "an id is unique, and has up to 60 ASCII letters, digits, `.`, `_` and `-`"
            self.warn(named_at, f"`{name}` is now `{new_id}`", hint)
        return new_id

    def add_manifests(self, folder: str, origin: Place, *manifests: DraftMapping) -> None:
        """Draft one file of manifests, named after the first, with no secret and no empty key."""
        drafted = []
        for manifest in manifests:
            self.counts[str(manifest["kind"]).lower()] += 1
            drafted.append(without_empty_values(self._without_secrets(manifest, origin)))
        self.drafts.add(f"{folder}/{manifests[0]['id']}.yaml", *drafted)

    def add_eval(
        self,
        eval_id: str,
        cases: Sequence[DraftMapping],
        origin: Place,
        *,
        settings: Mapping[str, object] | None = None,
        gates: Sequence[DraftMapping] = (),
        judge_model: DraftMapping | None = None,
    ) -> None:
        """Draft an Eval with its file of cases and its Gates. `settings` are its other keys.

        An Eval that has rubrics gets a judge, since it would otherwise pass any answer.
        """
        if not cases:
            message = "no case can be carried over"
            self.problems.error(Code.EMPTY_EVAL, origin, message, "see the warnings")
            return

        cases_file = f"{eval_id}.jsonl"
        manifest: DraftMapping = {"kind": "Eval", "id": eval_id, "cases": cases_file}
        manifest.update(settings or {})
        if self._needs_judge(manifest, cases):
            manifest["judge"] = {"model": judge_model or _DEFAULT_JUDGE_MODEL}
            message = "some cases have a rubric, so the Eval names a judge"
            self.warn(origin, message, "check its `model`")

        self.drafts.files[self.drafts.plan.root / "evals" / cases_file] = as_json_lines(cases)
        self.counts["case"] += len(cases)
        self.add_manifests("evals", origin, manifest, *gates)

    def _needs_judge(self, manifest: DraftMapping, cases: Sequence[DraftMapping]) -> bool:
        project = self.drafts.plan.manifests.project
        if project and project.manifest.judge:
            return False
        if SCORER_FILE_KEY in manifest:
            return False
        return any("rubric" in case for case in cases)

    def _without_secrets(self, manifest: DraftMapping, origin: Place) -> DraftMapping:
        """Return a copy in which a placeholder stands for each secret."""
        copy = deepcopy(manifest)
        for path, secret in list(literal_secrets(copy)):
            container: Any = copy
            for step in path[:-1]:
                container = container[step]
            container[path[-1]] = text_of(container[path[-1]]).replace(secret, _SECRET_PLACEHOLDER)

            self.problems.hide(secret)
            where = f"`{path[0]}` of `{manifest['id']}`"
            message = f"a secret in {where} is written as `{_SECRET_PLACEHOLDER}`"
            self.warn(origin, message, "keep it in a variable, named under `secrets`")
        return copy
