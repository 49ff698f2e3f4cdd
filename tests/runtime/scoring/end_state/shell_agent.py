"""An agent that does whatever its input says, in a shell, and a small repository for it."""

import sysconfig
import venv
from pathlib import Path

SHELL = {"adapter": "command", "command": ["sh", "-c", "sh -e; echo Done."], "concurrency": 2}
PYTEST = ["python", "-m", "pytest", "-q"]
MEND = "printf 'def add(a, b):\\n    return a + b\\n' > src/calc.py\n"
PYPROJECT = '[project]\nname = "calc"\nversion = "1"\n'


def write(path, text):
    """The lines with which the agent writes a file."""
    return f"mkdir -p \"$(dirname '{path}')\"\ncat > '{path}' <<'END'\n{text}\nEND\n"


def install_pytest(project):
    """Give the project a .venv with pytest, and none of the plugins that make it slow to start."""
    folder = project.root / ".venv"
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for name in ("pytest", "_pytest", "py.py", "pluggy", "iniconfig", "packaging", "pygments"):
        (site / name).symlink_to(Path(sysconfig.get_path("purelib"), name))
    project.env.pop("VIRTUAL_ENV", None)


def write_calc(project):
    install_pytest(project)
    project.write("calc/src/__init__.py", "")
    project.write("calc/src/calc.py", "def add(a, b):\n    return a - b\n")
    project.write("calc/tests/__init__.py", "")
    project.write("calc/pyproject.toml", PYPROJECT)
    test = "from src.calc import add\n\ndef test_add():\n    assert add(2, {}) == {}\n"
    project.write("calc/tests/test_calc.py", test.format(2, 4))
    project.write("hidden/tests/test_calc.py", test.format(3, 5))


def define(project, cases, agent=None, **eval):
    """`cases` maps each id to what the agent does, and perhaps the case's checks."""
    rows = []
    for id, case in cases.items():
        script, *checks = [case] if isinstance(case, str) else case
        rows.append({"id": id, "input": script, "checks": checks})
    project.define(rows, agent=SHELL | (agent or {}), eval=eval)


def trials_by_case(project, *arguments, **options):
    return {trial["case"]: trial for trial in project.trials("--trials", 1, *arguments, **options)}


def reason(trial):
    if "fault" in trial:
        return trial["fault"]["message"]
    return "; ".join(score["reason"] for score in trial["scores"])


def expect(project, expected, *arguments, code=0, env=None):
    """Run, and compare each case with its status and a part of its reason."""
    trials = trials_by_case(project, *arguments, code=code, env=env)
    actual = {}
    for id, trial in trials.items():
        part = expected[id].partition(": ")[2]
        shown = part if part in reason(trial) and part else reason(trial)
        is_as_expected = expected[id] == trial["status"]
        actual[id] = trial["status"] if is_as_expected else f"{trial['status']}: {shown}"
    assert actual == expected, dict(actual.items() - expected.items())
    return trials


def check_table(project, table, *, code=0, env=None, agent=None, **eval):
    """Run a table of id: (what is expected, what the agent does, any checks)."""
    define(project, {id: row[1:] for id, row in table.items()}, agent, **eval)
    return expect(project, {id: row[0] for id, row in table.items()}, code=code, env=env)
