"""The rules that need several definitions: names, preloads, and the tree of agents."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from os.path import abspath
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.definitions.definition import Definition, Kind
from gatewright.compiler.definitions.library import Library, default_roots, plugin_of
from gatewright.compiler.definitions.resolve import report_unresolved
from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.repository.paths import relative_path
from gatewright.features.skills.lint.workspace import Workspace
from gatewright.spec.diagnostics import Code, Location, closest

# Claude Code and Copilot bring these themselves.
_BUILT_IN = {"explore", "plan", "general-purpose", "bash", "agent"}


class _Claim(NamedTuple):
    """A name, and the file that gives it to something."""

    kind: Kind
    name: str
    at: Location
    definition: Definition | None = None


class Tree:
    def __init__(
        self, workspace: Workspace, every: Sequence[Definition], yaml: Sequence[Path]
    ) -> None:
        self._workspace, self._every, self._yaml = workspace, every, yaml
        skills = (each for each in every if each.kind == "skill")
        self._skills = Library(each for each in skills if "fixtures" not in each.file.parts[-5:])
        self._libraries: dict[tuple[Path, ...], Library] = {}

    @cached_property
    def _claims(self) -> dict[tuple[Kind, str], list[_Claim]]:
        found: dict[tuple[Kind, str], list[_Claim]] = {}
        own = (_Claim(each.kind, each.name, each.at("name"), each) for each in self._every)
        for claim in (*self._manifest_claims(), *self._yaml_claims(), *own):
            found.setdefault((claim.kind, claim.name.casefold()), []).append(claim)
        return found

    @cached_property
    def names(self) -> set[str]:
        return {claim.name for claims in self._claims.values() for claim in claims}

    def check(self, chosen: Sequence[Definition], problems: Problems) -> None:
        linted = set(chosen)
        self._check_descriptions(linted, problems)
        self._check_cycles(linted, problems)
        for each in chosen:
            self._check_name(each, linted, problems)
            self._check_preloads(each, problems)
            self._check_calls(each, problems)
            self._check_router(each, problems)

    def _manifest_claims(self) -> Iterator[_Claim]:
        """A manifest that names the Markdown file is that same agent, and not a second one."""
        by_name = {each.name.casefold(): each.file for each in self._every if each.kind == "agent"}
        for each in self._workspace.manifests.targets:
            manifest = each.manifest
            named = [getattr(manifest, "definition", None), *manifest.prompts.values()]
            files = {
                abspath(each.paths.folder / n)
                for n in (*named, *manifest.files)
                if isinstance(n, str)
            }
            if str(by_name.get(manifest.id.casefold())) not in files:
                yield _Claim("agent", manifest.id, (each.place / "id").location)

    def _yaml_claims(self) -> Iterator[_Claim]:
        for file in self._yaml:
            words = {file.stem, *(part.removesuffix("s") for part in file.parts[-3:-1])}
            kind: Kind = "skill" if "skill" in words else "agent"
            source = read_source(file, None, Problems()) if kind in words else None
            for value, place in read_yaml(source, Problems()).documents if source else ():
                if isinstance(value, dict) and isinstance(value.get("name"), str):
                    yield _Claim(kind, value["name"], (place / "name").location)

    def _check_name(self, each: Definition, linted: set[Definition], problems: Problems) -> None:
        """Of two files that are both linted, only the later is at fault."""
        is_past = False
        for claim in self._claims[each.kind, each.name.casefold()]:
            is_past |= claim.definition is each
            if is_past and claim.definition in linted:
                continue
            if _are_rivals(each, claim.at.file, claim.definition):
                message = f"another {each.kind} has the name `{each.name}`"
                hint = f"keep one, or rename one; the other is in {self._shown(claim.at)}"
                if claim.at.file in self._workspace.manifests.files:
                    hint += ", which could name this file as its `definition`"
                problems.error(Code.DUPLICATE_NAME, each.at("name"), message, hint)
                return

    def _check_descriptions(self, linted: set[Definition], problems: Problems) -> None:
        first: dict[tuple[Kind, str], Definition] = {}
        for each in sorted(self._every, key=linted.__contains__):
            text = " ".join(each.description.casefold().split())
            other = first.setdefault((each.kind, text), each)
            if text and "[todo:" not in text and each in linted and other.name != each.name:
                message = f"`{other.name}` has the same description"
                hint = f"say what sets this one apart from {self._shown(other.at('description'))}"
                problems.warning(Code.DESCRIPTION_DUPLICATE, each.at("description"), message, hint)

    def _check_preloads(self, each: Definition, problems: Problems) -> None:
        for preload in each.preloads:
            if self._skills.find(preload.name) or self._library(each).find(preload.name):
                continue
            if ":" in preload.name:
                message, hint = f"`{preload.name}` is not here", "see that its plugin is installed"
                problems.warning(Code.UNRESOLVED_PRELOAD, preload.place, message, hint)
            else:
                report_unresolved(preload, self._skills, problems)

    def _check_calls(self, each: Definition, problems: Problems) -> None:
        """One of another plugin, or of the user's own, may well be elsewhere."""
        for name in [*dict.fromkeys(each.prose.calls)][:50]:
            if not (":" in name or self._skills.find(name) or self._library(each).find(name)):
                lines = range(each.front.length, len(each.source.lines))
                line = next((n for n in lines if name in each.source.lines[n]), 0)
                at = each.source.location(
                    line, max(each.source.lines[line].find(name), 0), len(name)
                )
                near = closest(name, self._skills.names)
                hint = f"did you mean `{near}`?" if near else "add the skill, or remove the call"
                problems.warning(
                    Code.UNRESOLVED_CALL, at, f"there is no skill `{name}` to call", hint
                )

    def _library(self, agent: Definition) -> Library:
        """Its roots may hold skills that git ignores or that are linked in."""
        roots = default_roots(agent.file, self._workspace.repository)
        if pointer := self._workspace.pointers.get(agent.file):
            roots += [pointer.paths.folder / name for name in pointer.manifest.skills_roots]
        if (key := tuple(roots)) not in self._libraries:
            self._libraries[key] = Library.of(roots)
        return self._libraries[key]

    def _agent(self, name: str, near: Definition) -> _Claim | None:
        claims = self._claims.get(("agent", name.rpartition(":")[2].casefold()), [])
        return min(claims, key=lambda c: plugin_of(c.at.file) != plugin_of(near.file), default=None)

    def _check_router(self, each: Definition, problems: Problems) -> None:
        for name, place in each.sub_agents:
            bare = name.rpartition(":")[2]
            if not (self._agent(name, each) or ":" in name or name.casefold() in _BUILT_IN):
                near = closest(name, (known for kind, known in self._claims if kind == "agent"))
                hint = f"did you mean `{near}`?" if near else "define it, or remove it here"
                problems.error(Code.UNKNOWN_SUB_AGENT, place, f"there is no agent `{name}`", hint)
            elif not re.search(rf"(?i)(?<![\w-]){re.escape(bare)}(?![\w-])", each.body):
                message = f"the body never mentions the sub-agent `{name}`"
                problems.warning(Code.UNMENTIONED_SUB_AGENT, place, message, "say when to use it")
        own = {each.name, *(sub.name for sub in each.sub_agents)}
        seen = {name.rpartition(":")[2].casefold() for name in own}
        for text, at in each.prose.backticked if each.sub_agents else ():
            name = text.removeprefix("@").casefold()
            if name not in seen and ("agent", name) in self._claims:
                seen.add(name)
                message = f"`{text}` is an agent, but not a sub-agent of this one"
                hint = "add it to the sub-agents, or remove the mention"
                problems.warning(Code.NOT_A_SUB_AGENT, at, message, hint)

    def _check_cycles(self, linted: set[Definition], problems: Problems) -> None:
        edges = {
            each: {
                claim.definition: sub.place
                for sub in each.sub_agents
                if (claim := self._agent(sub.name, each)) and claim.definition
            }
            for each in self._every
        }
        while cycle := _cycle({each: [*subs] for each, subs in edges.items()}):
            first = min(range(len(cycle)), key=lambda n: (cycle[n] not in linted, cycle[n].file))
            way = [*cycle[first:], *cycle[: first + 1]]
            place = edges[way[0]].pop(way[1])
            if way[0] in linted:
                message = f"the agents delegate in a cycle: {' → '.join(a.name for a in way)}"
                problems.error(Code.AGENT_CYCLE, place, message, "remove one of these sub-agents")

    def _shown(self, at: Location) -> str:
        return f"{relative_path(at.file, Path.cwd()).removeprefix('./')}:{at.line}"


def _cycle(graph: dict[Definition, list[Definition]]) -> list[Definition]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1][1:]))
    return []


def _are_rivals(each: Definition, file: Path, other: Definition | None) -> bool:
    """A plugin has names of its own, and so has each host's folder, such as `.claude`."""
    hosts = [part for part in set(each.file.parts) ^ set(file.parts) if part.startswith(".")]
    if other and (hosts[1:] or (hosts and other.source.text == each.source.text)):
        return False
    return plugin_of(each.file) == plugin_of(file)
