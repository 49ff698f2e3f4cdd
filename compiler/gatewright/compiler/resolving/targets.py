"""The resolving of the keys that Agent and Workload manifests have in common."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.packs import pack_entrypoint
from gatewright.compiler.plan import Prompt, ResolvedAttachment, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.named_files import read_named_file
from gatewright.compiler.repository.interpreter import portable_python
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.capabilities import resolve_capabilities
from gatewright.compiler.resolving.entry_files import entrypoint_files, project_files
from gatewright.compiler.resolving.models import ModelResolver
from gatewright.compiler.target_settings import TargetSettings
from gatewright.compiler.validating.literal_secrets import check_secret_name
from gatewright.spec.agent import AgentManifest, Attachment, InlinePrompt, Prompts
from gatewright.spec.base import VARIABLE_PATTERN
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.registry import TOKEN_CAP, Traits

if TYPE_CHECKING:
    from gatewright.spec.workload import WorkloadManifest

# The prompts that Gatewright sends where it calls the model itself.
_SENT_PROMPTS = ("system", "user")
_SHELL_VARIABLE = r"\$\{.*\}|\$[A-Z_]+"
_FILE_SUFFIX = r"\.\w+$"


def resolve_target(
    declared: "Declared[AgentManifest | WorkloadManifest]",
    root: Path,
    models: ModelResolver,
    entry_files: list[Path],
) -> Target:
    """Return a target with what agents and workloads have in common."""
    manifest = declared.manifest
    place = declared.place
    paths = declared.paths
    from_root = replace(paths, folder=root)
    python = _resolve_python(manifest.python, place / "python", paths)
    settings = replace(TargetSettings.of(manifest), python=python)
    traits = settings.traits

    check_variables(manifest.env, manifest.secrets, place, paths.problems)
    model = models.resolve(manifest.model, place / "model", paths)
    files = []
    for index, pattern in enumerate(manifest.files):
        files += paths.matching(pattern, place / "files" / index)
    for name, value in manifest.env.items():
        files += project_files(value, place / "env" / name, from_root)
    prompts = _resolve_prompts(manifest.prompts, traits, place / "prompts", paths)
    prompt_variants = {
        name: _resolve_prompts(variant, traits, place / "prompt_variants" / name, paths)
        for name, variant in manifest.prompt_variants.items()
    }
    capabilities = resolve_capabilities(declared, traits, from_root)
    attachments = _resolve_attachments(manifest.attachments, place / "attachments", from_root)
    # Their versions are filled in once it is known in which environment the target runs.
    packs = {attachment.pack: "" for attachment in manifest.attachments if attachment.pack}
    return Target(
        id=manifest.id,
        settings=settings,
        prompts=prompts,
        prompt_variants=prompt_variants,
        capabilities=capabilities,
        model=model.settings if model else None,
        endpoint=model.endpoint if model else None,
        entry_files=tuple(entry_files),
        files=tuple(files),
        attachments=attachments,
        packs=packs,
        sources=frozenset(paths.named),
    )


def _resolve_python(written: str | None, place: Place, paths: Paths) -> str | None:
    """Return the `python` key. What it names need not exist, and may lie outside the repository."""
    if written is None:
        return None
    if not written.isprintable() or "$" in written:
        message = "this is not a path, and variables are not expanded in a manifest"
        hint = "write a path such as `.venv/bin/python`, or remove the key to follow VIRTUAL_ENV"
        paths.problems.error(Code.BAD_VALUE, place, message, hint)
        return None
    return portable_python(written, paths.folder, paths.repository)


def check_variables(
    env: dict[str, str], secrets: list[str], place: Place, problems: Problems
) -> None:
    """Report what is wrong with the keys `env` and `secrets` of the mapping at this place."""
    for index, name in enumerate(secrets):
        check_secret_name(name, place / "secrets" / index, problems)
    for name, value in env.items():
        variable = place / "env" / name
        if not re.fullmatch(VARIABLE_PATTERN, name) or "\0" in value:
            hint = "name it with letters, digits and `_`, and give it plain text"
            problems.error(Code.BAD_VALUE, variable.key_location, f"cannot set `{name}`", hint)
        elif re.fullmatch(_SHELL_VARIABLE, value):
            message = "variables and expressions are not expanded in a manifest"
            hint = f"the agent inherits the environment; for a secret, write `secrets: [{name}]`"
            problems.error(Code.BAD_VALUE, variable, message, hint)


def _resolve_prompts(
    written: Prompts, traits: Traits, place: Place, paths: Paths
) -> dict[str, Prompt]:
    prompts = {}
    for name, path_or_text in written.items():
        prompt = _read_prompt(name, path_or_text, place / name, paths)
        if prompt:
            prompts[name] = prompt
        if traits.is_model_loop:
            _check_sent_prompt(name, prompt, place / name, paths.problems)
    return prompts


def _read_prompt(
    name: str, written: str | InlinePrompt, place: Place, paths: Paths
) -> Prompt | None:
    if not isinstance(written, str):
        return Prompt(written.text, file=None)
    if " " in written and not re.search(_FILE_SUFFIX, written):
        message = "a prompt given as text is read as a path"
        hint = f'for a prompt written here, use `{name}: {{text: "..."}}`'
        paths.problems.error(Code.MISSING_FILE, place, message, hint)
        return None
    source = read_named_file(written, place, paths)
    return Prompt(source.text, source.path) if source else None


def _check_sent_prompt(name: str, prompt: Prompt | None, place: Place, problems: Problems) -> None:
    """Report a prompt that the model would never see, or that would hide the input from it."""
    if name not in _SENT_PROMPTS:
        message = f"a `provider` agent does not send the prompt `{name}`"
        hint = suggest(name, _SENT_PROMPTS)
        problems.warning(Code.UNUSED_KEY, place.key_location, message, hint)
    elif name == "user" and prompt and "{input}" not in prompt.text:
        hint = "write `{input}` where the input goes"
        problems.error(Code.BAD_VALUE, place, "the `user` prompt leaves out the input", hint)


def _resolve_attachments(
    written: list[Attachment], place: Place, from_root: Paths
) -> tuple[ResolvedAttachment, ...]:
    attachments = []
    names = set()
    for index, attachment in enumerate(written):
        if attachment.name in names:
            name_place = place / index / "name"
            message = f"the attachment `{attachment.name}` is declared twice"
            from_root.problems.error(Code.DUPLICATE_ID, name_place, message, "rename one")
        names.add(attachment.name)
        attachments.append(_resolve_attachment(attachment, place / index, from_root))
    return tuple(attachments)


def _resolve_attachment(
    attachment: Attachment, place: Place, from_root: Paths
) -> ResolvedAttachment:
    """Return an attachment even if it is faulty, so that a gate that names it is not blamed."""
    problems = from_root.problems
    files = []
    if attachment.pack:
        entrypoint = pack_entrypoint("attachment", attachment.pack)
        if attachment.entrypoint:
            message = "an attachment comes from an `entrypoint` or from a `pack`"
            problems.error(Code.UNUSED_KEY, place / "pack", message, "keep one")
    elif attachment.entrypoint:
        entrypoint = attachment.entrypoint
        files = entrypoint_files(entrypoint, place / "entrypoint", from_root)
    else:
        entrypoint = TOKEN_CAP
        if not problems.explains_part_of(place):
            _check_token_cap(attachment, place, problems)
    return ResolvedAttachment(attachment.name, entrypoint, attachment.settings, tuple(files))


def _check_token_cap(attachment: Attachment, place: Place, problems: Problems) -> None:
    """Check an attachment that names no code, and so must be the one built-in attachment."""
    max_tokens = attachment.settings.get("max_tokens")
    is_count = type(max_tokens) is int and max_tokens > 0
    if attachment.name != "token-cap":
        message = f"there is no attachment `{attachment.name}`"
        hint = "give its `entrypoint` or `pack`; only `token-cap` comes with Gatewright"
        problems.error(Code.DANGLING_REFERENCE, place / "name", message, hint)
    elif not is_count or len(attachment.settings) > 1:
        hint = "write `settings: {max_tokens: 2000}`"
        problems.error(Code.BAD_VALUE, place / "settings", "a cap needs a number of tokens", hint)
