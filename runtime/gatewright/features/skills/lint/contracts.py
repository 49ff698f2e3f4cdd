"""A contract, from front matter or from a manifest."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.definitions.library import bundled_files
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths
from gatewright.features.skills.lint.fields import Field, FieldPath, FieldReader
from gatewright.spec.agent import TargetManifest
from gatewright.spec.base import as_text
from gatewright.spec.diagnostics import Code, Location

_VERSION = re.compile(r"[vV]?(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?(?:[-+][\w.+-]*)?")


class Version(NamedTuple):
    text: str
    # None where the text is no version.
    numbers: tuple[int, int, int] | None

    @property
    def order(self) -> tuple[object, ...]:
        """A pre-release comes before its release."""
        return self.numbers, "-" not in self.text.partition("+")[0]


@dataclass(frozen=True)
class Contract:
    kind: str
    name: str
    file: Path
    version: Version | None
    # Of the version, or of where it would stand.
    at: Location
    fields: Mapping[FieldPath, Field]
    # What callers rely on beside the fields.
    identity: Mapping[str, str]
    # What only a model reads.
    prose: object
    is_readable: bool
    description: str = ""
    body: str = ""


def definition_contract(each: Definition, repository: Path, problems: Problems) -> Contract:
    values, place = each.front.values, each.front.place
    if isinstance(nested := values.get("metadata"), dict):
        place = place.rerouted({(key,): ("metadata", key) for key in nested if key not in values})
        values = nested | values
    reader = FieldReader(Paths(repository, each.file.parent, problems))
    reader.read(values, place)
    version = _version(values, place, bool(reader.fields), problems)
    return Contract(
        each.kind,
        each.name,
        each.file,
        version,
        (place / "version").location if version else each.at("name"),
        reader.fields,
        {"name": each.name, "kind": each.text("kind"), "runtime": each.text("runtime")},
        [[text.split() for text in _prose_of(each)], reader.prose],
        each.front.is_valid and reader.is_sound,
        each.description,
        each.body,
    )


def manifest_contract(declared: Declared[TargetManifest], problems: Problems) -> Contract:
    reader, place = FieldReader(replace(declared.paths, problems=problems)), declared.place
    reader.read(declared.written, place)
    version = _version(declared.written, place, True, problems)
    at = (place / ("version" if version else "id")).location
    prompts = declared.manifest.prompts.values()
    texts = [_prompt_text(prompt, declared.paths.folder) for prompt in prompts]
    id = declared.manifest.id
    prose = [texts, reader.prose]
    return Contract("target", id, at.file, version, at, reader.fields, {}, prose, reader.is_sound)


def _prose_of(each: Definition) -> Iterator[str]:
    yield from (each.body, each.description, each.text("when_to_use"), each.text("model"))
    for file in bundled_files(each)[1:] if each.kind == "skill" else ():
        if file.suffix.lower() == ".md":
            yield file.read_text("utf-8-sig", "replace")


def _prompt_text(prompt: object, folder: Path) -> list[str]:
    if isinstance(prompt, str) and (folder / prompt).is_file():
        return (folder / prompt).read_text("utf-8-sig", "replace").split()
    return str(getattr(prompt, "text", "")).split()


def _version(
    values: Mapping[str, object], place: Place, is_needed: bool, problems: Problems
) -> Version | None:
    if values.get("version") is None:
        return None
    text = str(as_text(values["version"])).strip()
    if found := _VERSION.fullmatch(text):
        major, minor, patch = (int(number or 0) for number in found.groups())
        return Version(text, (major, minor, patch))
    if is_needed:
        hint = "write MAJOR.MINOR.PATCH, such as `1.0.0`"
        problems.error(Code.BAD_CONTRACT, place / "version", f"`{text}` is no version", hint)
    return Version(text, None)
