"""Draft Agent manifests from what a repository's files say."""

import re
from collections.abc import Iterator, Sequence
from os.path import normpath
from pathlib import Path

from gatewright.authoring.drafts import Drafts, Written, as_id, said
from gatewright.authoring.reading import Found, Survey
from gatewright.compiler.definitions.discovery import source_files
from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.modules import local_modules
from gatewright.spec.base import as_list

_FOLDER = "agents"
_DATA = (".json", ".jsonl", ".csv", ".txt", ".md", ".yaml", ".yml")
_MOST_AGENTS = 5
_LIKELY = 3
_HEADING = "Drafted by `gatewright learn` from reading the files. Check each line."
_NAME_THE_ENDPOINT = "If the key is not OpenAI's, give CI its URL: `env: {OPENAI_BASE_URL: ...}`."
_CHOOSE_A_MODEL = "Set `model` to the one that this agent runs on."


def draft_agents(plan: Plan, found: Survey) -> Drafts:
    """None for an entry point that the project has already."""
    drafts, taken = Drafts(plan), [*plan.targets]
    known = {
        file for each in plan.targets.values() for file in (*each.entry_files, each.definition)
    }
    for each, keys in _entry_points(plan, found):
        if each.file not in known and len(drafts.files) < _MOST_AGENTS:
            stem = each.name if each in found.definitions else each.file.stem
            taken.append(
                id := as_id(each.file.parent.name if stem.startswith("__") else stem, taken)
            )
            manifest: Written = {"kind": "Agent", "id": id, "description": each.description, **keys}
            heading = f"{_HEADING}\n{_CHOOSE_A_MODEL}" if "definition" in keys else _HEADING
            if "definition" not in keys:
                manifest |= _surfaces(drafts, found, each.file)
            if "OPENAI_API_KEY" in as_list(manifest.get("secrets")):
                heading += f"\n{_NAME_THE_ENDPOINT}"
            drafts.add(f"{_FOLDER}/{id}.yaml", said(manifest), heading=heading)
    return drafts


def _entry_points(plan: Plan, found: Survey) -> Iterator[tuple[Found, Written]]:
    ranked = sorted(found.functions, key=lambda each: each.likelihood)
    best = {each.file: each for each in ranked}
    likely = [each for each in best.values() if each.likelihood >= _LIKELY]
    functions = likely or ([] if found.commands or found.definitions else ranked[-1:])
    # A module that another agent imports is a part of that one.
    uses = {
        e.file: local_modules([e.file], plan.root, plan.repository)
        for e in (*functions, *found.commands)
    }
    for each in sorted(functions, key=lambda one: -one.likelihood):
        if not any(each.file in uses[o.file] and o.likelihood > each.likelihood for o in functions):
            yield each, {"adapter": "python", "entrypoint": each.how}
    for each in found.commands:
        if not any(other.file in uses[each.file] for other in functions):
            yield (
                each,
                {
                    "adapter": "command",
                    "command": [each.how, each.file.relative_to(plan.root).as_posix()],
                },
            )
    for each in found.definitions:
        path = Drafts(plan).path(each.file, _FOLDER)
        yield each, {"adapter": "provider", "model": {"name": "gpt-4.1-mini"}, "definition": path}


def _surfaces(drafts: Drafts, found: Survey, entry: Path) -> Written:
    plan = drafts.plan
    code = local_modules([entry], plan.root, plan.repository)
    text = "\n".join(file.read_text("utf-8", "replace") for file in code)

    def own(every: Sequence[Found]) -> dict[str, Found]:
        """Those that the code names, or else all. Of equal names, one that says how to call it."""
        named = [each for each in every if each.file in code or each.file.name in text]
        return {each.name: each for each in sorted(named or every, key=lambda e: bool(e.how))}

    def path(file: Path) -> str:
        return drafts.path(file, _FOLDER)

    functions = {each.name: each.how for each in found.functions if each.file in code}
    tools = own([each for each in found.tools if each.file in code])
    prompts = own([each for each in found.prompts if not each.how])
    quoted = {*re.findall(r"""["']([\w./-]+\.\w+)["']""", text)}
    data = {
        Path(normpath(folder / name)) for name in quoted for folder in (plan.root, entry.parent)
    }
    # One that git ignores may hold keys, and is missing in CI.
    data &= {*source_files(plan.repository, _DATA)}
    data -= {each.file for each in (*prompts.values(), *found.mcps)}
    return {
        "prompts": {name: path(each.file) for name, each in prompts.items()},
        "tools": [
            said(
                {
                    "name": name,
                    "description": e.description,
                    "entrypoint": e.how or functions.get(name),
                }
            )
            for name, e in tools.items()
        ],
        "skills": [
            {"name": name, "path": path(e.file.parent if e.file.parent != plan.root else e.file)}
            for name, e in own(found.skills).items()
        ],
        "plugins": [{"name": name, "path": path(e.file)} for name, e in own(found.plugins).items()],
        # By name alone, since their configuration may hold keys.
        "mcps": [*own(found.mcps)],
        "files": sorted(
            path(file) for file in data if file.resolve().is_relative_to(plan.repository)
        ),
        "secrets": sorted({each.name for each in found.secrets if each.file in code}),
    }
