"""The resolving of a coding agent, whose `model` is by default one of its own provider's."""

from dataclasses import replace
from pathlib import Path

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Endpoint, Target
from gatewright.compiler.resolving.models import ModelResolver
from gatewright.compiler.resolving.targets import resolve_target
from gatewright.spec.agent import AgentManifest
from gatewright.spec.coding_agents import CODING_PROGRAMS
from gatewright.spec.models import ModelSettings


def resolve_coding_agent(
    declared: Declared[AgentManifest], root: Path, models: ModelResolver, entry_files: list[Path]
) -> Target:
    """Return the target, for which a name that is no alias is one that the program knows."""
    manifest = declared.manifest
    if isinstance(manifest.model, str):
        with_settings = manifest.model_copy(update={"model": ModelSettings(name=manifest.model)})
        declared = replace(declared, manifest=with_settings)
    target = resolve_target(declared, root, models, entry_files)

    provider = CODING_PROGRAMS[manifest.adapter].provider
    model = target.model
    if model is None or model.base_url or model.provider not in (None, provider):
        return target
    model = model.model_copy(update={"provider": provider})
    # Unless the manifest names a key, any of the program's own will do.
    endpoint = replace(Endpoint.of(model, None), api_key_env=model.api_key_env)
    return replace(target, model=model, endpoint=endpoint)
