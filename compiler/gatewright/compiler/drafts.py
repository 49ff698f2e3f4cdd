"""Write new manifests into a project, and have it include them."""

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.compiler.manifest_edits import END, as_yaml, edit_manifest
from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.scaffold import project_text
from gatewright.compiler.repository.files import require_inside, write_new
from gatewright.compiler.repository.origin import running_source
from gatewright.compiler.repository.paths import ROOT_MANIFEST, relative_path
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

# A manifest or a case, as it will be written.
Written = dict[str, object]


def as_id(text: str, taken: Collection[str] = ()) -> str:
    """The text itself where that is a free id."""
    stem = re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("-._")[:60] or "unnamed"
    used = {each.casefold() for each in taken}
    names = (stem if n == 1 else f"{stem}-{n}" for n in range(1, len(used) + 2))
    return next(name for name in names if name.casefold() not in used)


def said(mapping: Mapping[str, object]) -> Written:
    """Without the keys that say nothing."""
    return {key: value for key, value in mapping.items() if value not in (None, "", [], {})}


def as_lines(cases: Iterable[object]) -> str:
    return "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)


@dataclass
class Drafts:
    plan: Plan
    files: dict[Path, str] = field(default_factory=dict)
    env_files: list[str] = field(default_factory=list)
    if_taken: str = "remove it, or choose another id"
    _manifests: list[Path] = field(default_factory=list)

    def add(self, file: Path | str, *manifests: Written, heading: str = "") -> None:
        """`file` is from the project's root."""
        for each in manifests:
            kind, id, known = str(each["kind"]), str(each["id"]), self.plan.manifests
            briefs = [brief.manifest.id for brief in known.briefs]
            same: dict[str, Iterable[str]] = {
                "Eval": self.plan.evals,
                "Gate": self.plan.gates,
                "Brief": briefs,
            }
            if id.casefold() in map(str.casefold, same.get(kind, self.plan.targets)):
                message = f"the project has the {kind} `{id}` already"
                raise BadInput(Diagnostic(Code.DUPLICATE_ID, message, self.if_taken))
        comment = "".join(f"# {line}\n" for line in heading.splitlines())
        self.files[self.plan.root / file] = comment + "---\n".join(map(as_yaml, manifests))
        self._manifests.append(self.plan.root / file)

    def path(self, file: Path, folder: str = ".") -> str:
        """As a manifest in that folder names it."""
        return relative_path(file, self.plan.root / folder).removeprefix("./")

    def write(self) -> list[Path]:
        """All or none: a file that exists is never replaced."""
        plan, written = self.plan, [*self.files]
        for file in written:
            require_inside(file, plan.repository)
            if os.path.lexists(file):
                message, hint = f"`{file.name}` exists", "move it away, and try again"
                raise BadInput(Diagnostic(Code.FOREIGN_FILE, message, hint, Location(file)))
        for file, text in self.files.items():
            write_new(file, text)
        if not (top := plan.root / ROOT_MANIFEST).exists():
            write_new(top, project_text(plan.root, running_source(plan.root, plan.repository)))
            written.append(top)
        patterns = plan.manifests.project.manifest.include if plan.manifests.project else []
        included = {
            file for each in patterns if not each.startswith("..") for file in plan.root.glob(each)
        }
        names = [self.path(f) for f in self._manifests if included.isdisjoint([f, *f.parents])]
        known = plan.manifests.project.manifest.env_files if plan.manifests.project else []
        lists = {"include": names, "env_files": [f for f in self.env_files if f not in known]}
        try:
            if edits := [((key, END), name) for key, added in lists.items() for name in added]:
                edit_manifest(top, "Project", None, edits)
        except BadInput:
            for file in written:
                file.unlink()
            raise
        return written
