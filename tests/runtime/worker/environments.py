"""Virtual environments for agents to run in, and agents that tell which they got."""

import venv

CASE = [{"id": "a", "input": "x", "expected": "x"}]
TWO_CASES = [*CASE, {"id": "b", "input": "rare", "expected": "rare"}]
AGENT = "import flavour\ndef answer(text): return flavour.NAME"
SCRIPT = "import flavour\nprint(flavour.NAME)"
COMMAND = {"adapter": "command", "command": ["python", "agent.py"]}
SCORER = "import flavour\ndef grade(trial, case): return {'passed': True, 'reason': flavour.NAME}"
SCORED = [CASE[0] | {"checks": [{"python": "scorer:grade"}]}]


def make_environment(folder, name=None):
    """Make a virtual environment, whose one package `flavour` has this name in it."""
    venv.create(folder, symlinks=True)
    (folder / ".gitignore").write_text("*\n")
    if name:
        (site_of(folder) / "flavour.py").write_text(f"NAME = {name!r}\n")
    return folder


def site_of(environment):
    (site,) = environment.glob("lib/*/site-packages")
    return site


def output(project, **options):
    (trial,) = project.trials(**options)
    return trial["answer"]["output"]


def unknown(project, **options):
    return project.run(code=2, **options).json["unknown"]
