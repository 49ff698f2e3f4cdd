"""Choose the Agent, and so the program, in which the variants run."""

from gatewright.compiler.definitions.furnishing.layouts import LAYOUTS
from gatewright.compiler.loading.load import Declared, Manifests
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import ROOT_MANIFEST, Paths
from gatewright.features.variants.family import VariantFamily
from gatewright.features.variants.paths import display_path
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, suggest

# Gatewright's own loop, in which only a `provider` agent really runs.
OWN_LOOP = "provider"
PROGRAMS = (*LAYOUTS, OWN_LOOP)
# The variants are written in its format.
_DEFAULT_PROGRAM = "claude-code"


def choose_agent(
    family: VariantFamily, manifests: Manifests, program: str | None, problems: Problems
) -> Declared[AgentManifest]:
    """Return the Agent whose settings the variants run with, making one up if none fits.

    The first choice is the Agent that the user named. Then come the project's coding agents, and
    then a `provider` agent. Among each, one whose `definition` is the original goes first.
    """
    if program and program not in PROGRAMS:
        message = f"`{program}` is no program to run the variants in"
        raise BadInput(Diagnostic(Code.BAD_VALUE, message, suggest(program, PROGRAMS)))
    defined = [agent for agent in manifests.agents if family.is_defined_by(agent)]
    named = [agent for agent in defined if agent.manifest.id == family.agent_id]
    coding = [agent for agent in (*defined, *manifests.agents) if agent.manifest.adapter in LAYOUTS]
    for agent in (*named, *coding, *defined):
        if agent.manifest.adapter in ([program] if program else PROGRAMS):
            return agent

    if program == OWN_LOOP:
        original = display_path(family.original.file)
        message = f"no `provider` Agent has {original} as its `definition`"
        raise BadInput(Diagnostic(Code.MISSING_KEY, message, "add one, with its `model`"))
    written = {"kind": "Agent", "id": "variants", "adapter": program or _DEFAULT_PROGRAM}
    project = family.project
    place = Place(lambda path, on_key: Location(project.root / ROOT_MANIFEST))
    paths = Paths(project.repository, project.root, problems)
    return Declared(AgentManifest.model_validate(written), place, paths, dict(written))
