"""The resolving of the models that serve an eval: its judge, its simulated user, and the writer."""

from dataclasses import replace

from gatewright.compiler.plan import Prompt, Target
from gatewright.compiler.problems import Place
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.models import ModelResolver
from gatewright.spec.agent import AgentManifest
from gatewright.spec.evals import Helper


def resolve_helper(
    key: str, helper: Helper | None, owner: Place, models: ModelResolver, paths: Paths
) -> Target | None:
    """Return the model that the manifest at `owner` has under `key`, or None if it has none.

    It becomes a target, so that its calls are retried, metered and recorded like any other's.
    """
    if helper is None:
        return None
    own_paths = replace(paths, named=set())
    model = models.resolve(helper.model, owner / key / "model", own_paths)
    if model is None:
        return None
    manifest = AgentManifest(
        kind="Agent",
        id=key,
        adapter="provider",
        model=model.settings,
        stub=helper.stub,
        timeout_seconds=helper.timeout_seconds,
    )
    prompts = {}
    if helper.instructions:
        prompts["instructions"] = Prompt(helper.instructions, file=None)
    return replace(
        Target.bare(manifest),
        model=model.settings,
        endpoint=replace(model.endpoint, is_helper=True),
        prompts=prompts,
        sources=frozenset(own_paths.named),
    )
