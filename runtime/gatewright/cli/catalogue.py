"""Every command, under its heading in `gatewright --help`. A new command is added here."""

from typing import NamedTuple


class CommandGroup(NamedTuple):
    """Commands that share a first word, as `baseline update` and `baseline diff` do."""

    help: str
    module: str
    commands: tuple[str, ...]


# A command is the function of its name in the given module of `gatewright.features`.
COMMANDS_BY_HEADING: dict[str, dict[str, str | CommandGroup]] = {
    "Every day": {
        "gate": "gating.commands",
        "run": "measuring.commands",
        "baseline": CommandGroup(
            "Record and inspect the baselines.", "baselines.commands", ("update", "diff", "show")
        ),
        "status": "health.commands",
        "validate": "project.commands",
        "compile": "project.commands",
    },
    "Getting started": {
        "init": "project.commands",
        "learn": "learning.commands",
        "import": "importing.commands",
        "doctor": "health.commands",
    },
    "When a gate fails": {
        "diagnose": "diagnosis.commands",
        "report": "artifacts.commands",
        "compare": "artifacts.commands",
        "propose": "diagnosis.commands",
        "patch-template": "diagnosis.commands",
        "artifacts": CommandGroup(
            "List, show, export and prune stored runs.",
            "artifacts.commands",
            ("list", "show", "export", "judge", "prune"),
        ),
    },
    "Writing evals": {
        "brief": CommandGroup(
            "Say what better means.",
            "authoring.brief_commands",
            ("start", "draft", "finalize", "packet"),
        ),
        "evals": CommandGroup(
            "Generate, review and approve evals.",
            "authoring.eval_commands",
            ("generate", "expand", "review", "approve"),
        ),
        "human-review": CommandGroup(
            "Settle what only a person can.",
            "authoring.review_commands",
            ("list", "answer", "apply"),
        ),
        "redteam": CommandGroup(
            "Test your own agent with hostile input.", "redteam.commands", ("generate", "report")
        ),
        "scorer": CommandGroup(
            "Write, try out and calibrate scorers.",
            "scorers.commands",
            ("template", "lint", "schema", "calibrate"),
        ),
        "score": "measuring.commands",
        "rescore": "measuring.commands",
        "route-policy": CommandGroup(
            "Write and review the route policies of dialogues.",
            "dialogues.commands",
            ("template", "draft", "lint", "explain", "benchmark", "review"),
        ),
        "path-compare": "dialogues.commands",
    },
    "Experiments": {
        "matrix": "experiments.commands",
        "ablate": "experiments.commands",
        "factorial": "experiments.commands",
        "optimize": "experiments.commands",
        "experiment": "experiments.commands",
    },
    "Releasing": {
        "check": "health.commands",
        "promote": "release.commands",
        "assurance": CommandGroup(
            "Gather the evidence for a release.", "release.commands", ("report", "check", "verify")
        ),
    },
    "Skills and workloads": {
        "lint": "skills.commands",
        "contracts": "skills.commands",
        "new": "skills.commands",
        "variants": "variants.commands",
        "draw": "project.commands",
        "packs": "project.commands",
    },
    "Setting up CI": {
        "power": "power.commands",
        "plan": "gating.commands",
        "codeowners": "project.commands",
        "ci": CommandGroup(
            "Steps of the generated workflows.",
            "ci.commands",
            (
                "fetch",
                "plan",
                "plan-refresh",
                "prepare",
                "keep",
                "verdict",
                "report",
                "comment",
                "propose",
            ),
        ),
    },
}
