"""Resolve an Agent manifest, and what a Workload shares with it, into a Target."""

import re
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from gatewright.compiler.definitions.front_matter import front_matter_length
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.packs import pack_entrypoint, pack_version
from gatewright.compiler.plan import (
    CapabilityKind,
    Prompt,
    ResolvedAttachment,
    ResolvedCapability,
    Target,
)
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import read_source
from gatewright.compiler.repository.modules import (
    defined_names,
    import_roots,
    module_files,
    parse_module,
)
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.models import Aliases
from gatewright.compiler.resolving.servers import check_server
from gatewright.compiler.target_settings import TargetSettings
from gatewright.compiler.validating.literal_secrets import check_secret_name
from gatewright.spec.agent import (
    ADAPTER_KEYS,
    AgentManifest,
    McpServer,
    Prompts,
    TargetManifest,
    Tool,
)
from gatewright.spec.base import VARIABLE_PATTERN, as_list
from gatewright.spec.diagnostics import Code, closest, suggest
from gatewright.spec.registry import ADAPTERS, CONVENTION_KEY, TOKEN_CAP
from gatewright.spec.workload import WorkloadManifest

_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")
_PROVIDER_PROMPTS = ("system", "user")

_AnyTarget = Declared[AgentManifest | WorkloadManifest]


def resolve_agent(declared: Declared[AgentManifest], root: Path, aliases: Aliases) -> Target:
    manifest, place, paths = declared.manifest, declared.place, declared.paths
    _check_adapter_keys(declared)
    from_root, entry_files = replace(paths, folder=root), []
    if manifest.convention:
        home = f"{manifest.convention.root}/{manifest.convention.cwd}"
        found = from_root.existing(home, place / CONVENTION_KEY, folders=True)
        from_root = replace(from_root, folder=found or root)
        # Or every change in that folder would concern the agent.
        paths.named.discard(from_root.folder.relative_to(paths.repository).as_posix())
    if manifest.adapter == "python" and manifest.entrypoint:
        entry_files = entrypoint_files(manifest.entrypoint, place / "entrypoint", from_root)
        if manifest.framework and (factory := manifest.framework.context_factory):
            at = place / "framework" / "context_factory"
            entry_files = [*entrypoint_files(factory, at, from_root), *entry_files]
    elif manifest.adapter == "command" and manifest.command:
        entry_files = list(_command_files(manifest.command, place / "command", from_root))
    traces = [
        file
        for n, name in enumerate(as_list(manifest.traces or []))
        for file in paths.matching(name, (place / "traces").item(manifest.traces, n))
    ]
    target = resolve_target(declared, root, aliases, entry_files)
    if manifest.definition:
        from gatewright.compiler.definitions.resolve import with_definition

        target = with_definition(target, declared)
    if manifest.pack:
        version = pack_version(manifest.pack, place / "pack", paths.problems)
        target = replace(target, packs={**target.packs, manifest.pack: version})
    return replace(target, traces=tuple(dict.fromkeys(traces))) if traces else target


def resolve_target(
    declared: _AnyTarget, root: Path, aliases: Aliases, entry_files: list[Path]
) -> Target:
    """What agents and workloads have in common."""
    manifest, place, paths = declared.manifest, declared.place, declared.paths
    _check_variables(manifest, place, paths.problems)
    model, endpoint = aliases.resolve(manifest.model, place / "model", paths) or (None, None)
    from_root = replace(paths, folder=root)
    files = [paths.matching(each, place / "files" / n) for n, each in enumerate(manifest.files)]
    return Target(
        id=manifest.id,
        settings=TargetSettings.of(manifest),
        prompts=_prompts(manifest.prompts, place / "prompts", declared),
        prompt_variants={
            name: _prompts(prompts, place / "prompt_variants" / name, declared)
            for name, prompts in manifest.prompt_variants.items()
        },
        capabilities=tuple(_capabilities(declared, from_root)),
        model=model,
        endpoint=endpoint,
        entry_files=tuple(entry_files),
        files=tuple(file for group in files for file in group),
        attachments=tuple(_attachments(declared, from_root)),
        packs={
            each.pack: pack_version(each.pack, place / "attachments" / n / "pack", paths.problems)
            for n, each in enumerate(manifest.attachments)
            if each.pack
        },
        sources=frozenset(paths.named),
    )


def _attachments(declared: _AnyTarget, from_root: Paths) -> Iterator[ResolvedAttachment]:
    problems, seen = from_root.problems, set()
    for index, each in enumerate(declared.manifest.attachments):
        at, files = declared.place / "attachments" / index, []
        if each.name in seen:
            message = f"the attachment `{each.name}` is declared twice"
            problems.error(Code.DUPLICATE_ID, at / "name", message, "rename one")
        seen.add(each.name)
        if each.entrypoint and each.pack:
            message = "an attachment comes from an `entrypoint` or from a `pack`"
            problems.error(Code.UNUSED_KEY, at / "pack", message, "keep one")
        elif each.entrypoint:
            files = entrypoint_files(each.entrypoint, at / "entrypoint", from_root)
        elif each.pack:
            pass
        elif problems.explains_part_of(at):
            continue
        elif each.name != "token-cap":
            hint = "give its `entrypoint` or `pack`; only `token-cap` comes with Gatewright"
            message = f"there is no attachment `{each.name}`"
            problems.error(Code.DANGLING_REFERENCE, at / "name", message, hint)
        elif [*each.settings] != ["max_tokens"] or not _is_count(each.settings["max_tokens"]):
            hint = "write `settings: {max_tokens: 2000}`"
            problems.error(Code.BAD_VALUE, at / "settings", "a cap needs a number of tokens", hint)
        entrypoint = pack_entrypoint("attachment", each.pack) if each.pack else each.entrypoint
        yield ResolvedAttachment(each.name, entrypoint or TOKEN_CAP, each.settings, (*files,))


def _is_count(value: object) -> bool:
    return type(value) is int and value > 0


def _check_adapter_keys(declared: Declared[AgentManifest]) -> None:
    manifest, place, problems = declared.manifest, declared.place, declared.paths.problems
    if problems.is_explained(place / "adapter"):
        return
    for adapter, key in ADAPTER_KEYS.items():
        given = getattr(manifest, key) is not None
        if adapter == manifest.adapter and not given and key in declared.written:
            problems.error(Code.MISSING_KEY, place / key, f"`{key}` is empty", "give it a value")
        elif adapter != manifest.adapter and given and key != "model":
            message = f"the `{manifest.adapter}` adapter does not use `{key}`"
            hint = f"remove it, or set `adapter: {adapter}`"
            problems.error(Code.UNUSED_KEY, (place / key).key_location, message, hint)
    needs = {"settings": "pack", "skills_roots": "definition", "max_skill_depth": "definition"}
    needs["framework"] = "entrypoint"
    for key, other in needs.items():
        if key in manifest.model_fields_set and other not in declared.written:
            at, message = (place / key).key_location, f"`{key}` does nothing without `{other}`"
            problems.error(Code.UNUSED_KEY, at, message, "remove it")


def _check_variables(manifest: TargetManifest, place: Place, problems: Problems) -> None:
    for index, name in enumerate(manifest.secrets):
        check_secret_name(name, place / "secrets" / index, problems)
    for name, value in manifest.env.items():
        at = place / "env" / name
        if not re.fullmatch(VARIABLE_PATTERN, name) or "\0" in value:
            hint = "name it with letters, digits and `_`, and give it plain text"
            problems.error(Code.BAD_VALUE, at.key_location, f"cannot set `{name}`", hint)
        elif re.fullmatch(r"\$\{.*\}|\$[A-Z_]+", value):
            message = "variables and expressions are not expanded in a manifest"
            hint = f"the agent inherits the environment; for a secret, write `secrets: [{name}]`"
            problems.error(Code.BAD_VALUE, at, message, hint)


def entrypoint_files(entrypoint: str, place: Place, paths: Paths) -> list[Path]:
    name, _, function = entrypoint.partition(":")
    packages, file = module_files(name, import_roots(paths.folder))
    if file is None:
        top = name.partition(".")[0]
        # Looking up a top-level name imports nothing.
        if (paths.folder / top).exists() or top == "__main__" or find_spec(top) is None:
            wanted = paths.folder / name.replace(".", "/")
            near = closest(wanted.name, (other.stem for other in wanted.parent.glob("*.py")))
            hint = f"create {name.replace('.', '/')}.py in the project root, or install its package"
            if name.endswith(".py"):
                hint = f"leave out `.py`: `{name.removesuffix('.py')}:{function}`"
            elif near:
                hint = f"did you mean `{name.removesuffix(wanted.name)}{near}:{function}`?"
            paths.problems.error(Code.MISSING_FILE, place, f"there is no module `{name}`", hint)
        return []
    if paths.inside(file.relative_to(paths.folder).as_posix(), place) is None:
        return []
    tree = parse_module(file)
    names, first = defined_names(tree) if tree else None, function.partition(".")[0]
    if names is not None and first not in names:
        near = closest(first, names)
        hint = f"did you mean `{near}`?" if near else f"add `def {first}(input):` to {file.name}"
        message = f"module `{name}` does not define `{first}`"
        paths.problems.error(Code.DANGLING_REFERENCE, place, message, hint)
    return [*packages, file]


def _command_files(command: list[str], place: Place, paths: Paths) -> Iterator[Path]:
    for index, word in enumerate(command):
        if "\0" in word or not (word or index):
            paths.problems.error(Code.BAD_VALUE, place / index, "this is no word", "remove it")
        elif index and command[index - 1] == "-m":
            for name in (word, f"{word}.__main__"):
                if all(part.isidentifier() for part in name.split(".")):
                    packages, file = module_files(name, import_roots(paths.folder))
                    yield from [*packages, file] if file else []
        elif len(word) > 200 or not word.isprintable() or word.startswith("-"):
            continue
        elif index < 2 and word.endswith(_SCRIPT_SUFFIXES) and " " not in word:
            if file := paths.existing(word, place / index):
                yield file
        elif not Path(word).is_absolute() and (paths.folder / word).is_file():
            # A program such as .venv/bin/python is a link to the outside, and not the agent's code.
            is_code = index or not (paths.folder / word).is_symlink()
            if is_code and (file := paths.inside(word, place / index)):
                yield file


def _prompts(written: Prompts, place: Place, declared: _AnyTarget) -> dict[str, Prompt]:
    paths, problems, prompts = declared.paths, declared.paths.problems, {}
    for name, prompt in written.items():
        at = place / name
        if not isinstance(prompt, str):
            prompts[name] = Prompt(prompt.text, None)
        elif " " in prompt and not re.search(r"\.\w+$", prompt):
            hint = f'for a prompt written here, use `{name}: {{text: "..."}}`'
            problems.error(Code.MISSING_FILE, at, "a prompt given as text is read as a path", hint)
        elif (file := paths.existing(prompt, at)) and (source := read_source(file, at, problems)):
            prompts[name] = Prompt(source.text, file)

        if not ADAPTERS[declared.manifest.adapter].traits.is_model_loop:
            continue
        if name not in _PROVIDER_PROMPTS:
            message = f"a `provider` agent does not send the prompt `{name}`"
            hint = suggest(name, _PROVIDER_PROMPTS)
            problems.warning(Code.UNUSED_KEY, at.key_location, message, hint)
        elif name == "user" and name in prompts and "{input}" not in prompts[name].text:
            hint = "write `{input}` where the input goes"
            problems.error(Code.BAD_VALUE, at, "the `user` prompt leaves out the input", hint)
    return prompts


def _capabilities(declared: _AnyTarget, from_root: Paths) -> Iterator[ResolvedCapability]:
    paths = declared.paths
    traits = ADAPTERS[declared.manifest.adapter].traits
    is_provider = traits.is_model_loop
    kinds: tuple[CapabilityKind, ...] = ("tool", "skill", "plugin", "mcp")
    for kind in kinds:
        seen = set()
        for index, written in enumerate(getattr(declared.manifest, f"{kind}s")):
            each = Tool(name=written) if isinstance(written, str) else written
            place = declared.place / f"{kind}s" / index
            if each.name in seen:
                message = f"the {kind} `{each.name}` is declared twice"
                paths.problems.error(Code.DUPLICATE_ID, place / "name", message, "keep one")
            seen.add(each.name)
            files = paths.matching(each.path, place / "path") if each.path else []
            how = each.model_dump(include={"parameters", "entrypoint", "command", "url", "headers"})
            if entrypoint := how.get("entrypoint"):
                files += entrypoint_files(entrypoint, place / "entrypoint", from_root)
            if command := how.get("command"):
                files += _command_files(command, place / "command", from_root)
            if isinstance(each, McpServer):
                check_server(each, place, paths.problems)
            is_server = bool(command or how.get("url"))
            is_wrapped = traits.calls_declared_tools and not is_server
            if (entrypoint or is_server) and not (is_provider or is_wrapped):
                message = f"only a `provider` agent has its {kind}s run for it"
                paths.problems.warning(Code.UNUSED_KEY, place, message, "name its code with `path`")
            if kind == "skill" and is_provider:
                how["text"] = _skill_text(files, place / "path", paths.problems)
            yield ResolvedCapability(
                kind, each.name, each.enabled, each.description, (*files,), **how
            )


def _skill_text(files: list[Path], place: Place, problems: Problems) -> str | None:
    """Its one file, or the SKILL.md of its folder, without front matter."""
    named = sorted((f for f in files if f.name == "SKILL.md"), key=lambda file: len(file.parts))
    if files[1:] and not named:
        hint = "name the skill's own file, or a folder with a SKILL.md"
        problems.error(Code.MISSING_FILE, place, "no one file holds this skill", hint)
    elif files and (source := read_source((named or files)[0], place, problems)):
        return "\n".join(source.lines[front_matter_length(source) :]).strip()
    return None
