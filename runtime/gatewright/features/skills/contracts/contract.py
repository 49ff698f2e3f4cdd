"""A contract is what callers rely on. It is read from front matter or from a manifest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.definitions.library import bundled_files
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths
from gatewright.features.skills.contracts.fields import ContractField, FieldPath, FieldReader
from gatewright.features.skills.contracts.semver import Version
from gatewright.spec.agent import TargetManifest
from gatewright.spec.base import as_text
from gatewright.spec.diagnostics import Code, Location


class ContractProse(NamedTuple):
    """What only a model reads. A change to it needs no bump, but owes a live eval."""

    # The words of each text, so that wrapping it differently is no change.
    texts: list[list[str]]
    field_descriptions: Mapping[FieldPath, object]


@dataclass(frozen=True)
class Contract:
    """The version, the fields and the prose of a skill, an agent or a manifest's target."""

    kind: Literal["skill", "agent", "target"]
    name: str
    file: Path
    # The `version` as it is written, which may be no valid version.
    version_text: str | None
    # Where the version stands, or where it would stand.
    version_location: Location
    fields: Mapping[FieldPath, ContractField]
    # What callers rely on beside the fields, such as the name.
    identity: Mapping[str, str]
    prose: ContractProse
    is_readable: bool
    # These two recognise a definition that was both moved and renamed.
    description: str = ""
    body: str = ""

    @property
    def version(self) -> Version | None:
        """Return the version, if a valid one is written."""
        return Version.parse(self.version_text or "")

    @property
    def declares_version(self) -> bool:
        """Return whether a `version` is written, valid or not."""
        return self.version_text is not None

    @property
    def is_tracked(self) -> bool:
        """Return whether its changes matter. Those of a target do only if it has a version."""
        return self.kind != "target" or self.declares_version


def definition_contract(definition: Definition, repository: Path, problems: Problems) -> Contract:
    """Read the contract in the front matter of a skill or an agent."""
    reader = FieldReader(Paths(repository, definition.file.parent, problems))
    values, place = _with_metadata_keys(definition, reader)
    reader.read(values, place)

    version_text = _version_text(values)
    if version_text is None:
        version_location = definition.at("name")
    else:
        version_location = (place / "version").location
    # Many skills have a `version` in a style of their own, which matters only with fields.
    if reader.fields:
        _check_version(version_text, place, problems)

    texts = [text.split() for text in _texts_for_the_model(definition)]
    return Contract(
        kind=definition.kind,
        name=definition.name,
        file=definition.file,
        version_text=version_text,
        version_location=version_location,
        fields=reader.fields,
        identity={
            "name": definition.name,
            "kind": _scalar_text(values.get("kind")),
            "runtime": _scalar_text(values.get("runtime")),
        },
        prose=ContractProse(texts, reader.descriptions),
        is_readable=definition.front_matter.is_valid and reader.is_valid,
        description=definition.description,
        body=definition.body,
    )


def manifest_contract(target: Declared[TargetManifest], problems: Problems) -> Contract:
    """Read the contract in the manifest of an Agent or a Workload."""
    reader = FieldReader(replace(target.paths, problems=problems))
    reader.read(target.written, target.place)

    version_text = _version_text(target.written)
    _check_version(version_text, target.place, problems)
    key = "id" if version_text is None else "version"
    version_location = (target.place / key).location

    prompts = target.manifest.prompts.values()
    texts = [_prompt_text(prompt, target.paths.folder).split() for prompt in prompts]
    return Contract(
        kind="target",
        name=target.manifest.id,
        file=version_location.file,
        version_text=version_text,
        version_location=version_location,
        fields=reader.fields,
        identity={},
        prose=ContractProse(texts, reader.descriptions),
        is_readable=reader.is_valid,
    )


def _with_metadata_keys(
    definition: Definition, reader: FieldReader
) -> tuple[Mapping[str, object], Place]:
    """Return the front matter as if the keys under `metadata` stood at its top too."""
    values = definition.front_matter.values
    place = definition.front_matter.place
    metadata = values.get("metadata")
    if not isinstance(metadata, dict):
        return values, place
    lifted_place = place.rerouted(
        {(key,): ("metadata", key) for key in metadata if key not in values}
    )
    return reader.with_texts_parsed(metadata, place / "metadata") | values, lifted_place


def _scalar_text(value: object) -> str:
    text = as_text(value)
    return text.strip() if isinstance(text, str) else ""


def _version_text(values: Mapping[str, object]) -> str | None:
    if values.get("version") is None:
        return None
    return str(as_text(values["version"])).strip()


def _check_version(text: str | None, place: Place, problems: Problems) -> None:
    if text is not None and Version.parse(text) is None:
        hint = "write MAJOR.MINOR.PATCH, such as `1.0.0`"
        problems.error(Code.BAD_CONTRACT, place / "version", f"`{text}` is no version", hint)


def _texts_for_the_model(definition: Definition) -> Iterator[str]:
    yield definition.body
    yield definition.description
    yield definition.text("when_to_use")
    yield definition.text("model")
    if definition.kind == "skill":
        _skill_file, *other_files = bundled_files(definition)
        for file in other_files:
            if file.suffix.lower() == ".md":
                yield file.read_text("utf-8-sig", "replace")


def _prompt_text(prompt: object, folder: Path) -> str:
    if isinstance(prompt, str) and (folder / prompt).is_file():
        return (folder / prompt).read_text("utf-8-sig", "replace")
    return str(getattr(prompt, "text", ""))
