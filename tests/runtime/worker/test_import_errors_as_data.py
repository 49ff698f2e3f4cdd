"""An import error that a case or a model brought about says nothing of the environment."""

import shutil

import pytest

SLOW = pytest.mark.exhaustive
NODE = [SLOW, pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")]
ERROR = "ModuleNotFoundError: No module named 'flavour'"
TRACEBACK = f'Traceback (most recent call last):\n  File "app.py", line 1, in <module>\n{ERROR}'
SAVE = "open('solution.py', 'w').write(text); "
OPTIONAL = "try: import flavour\n    except ImportError: "
TOOL = "return {'output': 'no', 'tool_calls': [{'name': 'read', 'arguments': {}, 'result': %s}]}"


def outcome(project, adapter, statement, text, code=0):
    """Return the fault's kind, or else the status, of a trial that runs the statement."""
    cases = [
        {"id": "a", "input": "x", "expected": "x"},
        {"id": "b", "input": text, "expected": "yes"},
    ]
    source = "import importlib, runpy, subprocess, sys, traceback\n"
    source += f"def answer(text):\n    if text == 'x': return text\n    {statement}\n"
    source += "if __name__ == '__main__': print(answer(sys.stdin.read().strip()))"
    agent = {"adapter": adapter, "concurrency": 1}
    if adapter == "command":
        agent["command"] = ["python", "agent.py"]
    project.define(cases, source, agent=agent)
    trial = project.trials(code=code)[1]
    return trial["fault"]["kind"] if trial.get("fault") else trial["status"]


@pytest.mark.parametrize(
    ("statement", "text"),
    [
        (SAVE + "runpy.run_path('solution.py')", "import flavour"),
        ("importlib.import_module(text)", "flavour"),
        ("import helpres", "y"),
        pytest.param("exec(compile(text, 'cell.py', 'exec'))", "import flavour", marks=SLOW),
        pytest.param("raise ModuleNotFoundError(text)", "No module named 'flavour'", marks=SLOW),
        pytest.param(OPTIONAL + "raise ValueError(text)", "How do I install it?", marks=SLOW),
    ],
)
def test_an_import_that_no_code_of_the_agents_needs_is_its_own_error(project, statement, text):
    project.write(".gitignore", "solution.py")
    project.write("helpers.py", "")
    assert outcome(project, "python", statement, text) == "exception"


@pytest.mark.parametrize(
    ("statement", "text"),
    [
        ("sys.exit(text)", TRACEBACK),
        (OPTIONAL + "traceback.print_exc()\n    sys.exit(1)", "y"),
        pytest.param("sys.exit(text)", ERROR, marks=SLOW),
        pytest.param("sys.exit(text)", "Error: Cannot find module 'a'\nNode.js v20", marks=SLOW),
        pytest.param(
            "sys.exit(subprocess.call([sys.executable, '-c', text]))", "import flavour", marks=SLOW
        ),
        pytest.param("sys.exit(subprocess.call([sys.executable, '-m', text]))", "abcd", marks=SLOW),
    ],
)
def test_a_command_that_only_prints_an_import_error_has_failed(project, statement, text):
    assert outcome(project, "command", statement, text) == "exit"


@pytest.mark.parametrize(
    ("statement", "text"),
    [
        (OPTIONAL + "pass\n    " + TOOL % repr(ERROR), "y"),
        pytest.param(TOOL % "text" + "\n    import flavour", TRACEBACK, marks=SLOW),
    ],
)
def test_a_tool_may_quote_an_import_error(project, statement, text):
    assert outcome(project, "python", statement, text) == "failed"


@pytest.mark.parametrize(
    ("adapter", "statement"),
    [
        ("python", "importlib.import_module(text)"),
        pytest.param("command", "sys.exit(subprocess.call(['python', '-m', text]))", marks=SLOW),
    ],
)
def test_a_locked_package_that_is_absent_counts_whoever_names_it(project, adapter, statement):
    project.write("requirements.txt", "flavour==1.0")
    assert outcome(project, adapter, statement, "flavour", code=2) == "environment"


@pytest.mark.parametrize(
    ("command", "code", "kind"),
    [
        pytest.param(["python", "-c", "import flavour"], "", "environment", marks=SLOW),
        pytest.param(["python", "-m", "flavour"], "", "environment", marks=SLOW),
        pytest.param(["sh", "run"], "python -m flavour", "environment", marks=SLOW),
        pytest.param(["node", "-r", "flavour", "run"], "", "environment", marks=NODE),
        pytest.param(["node", "--import", "flavour", "run"], "", "environment", marks=NODE),
        pytest.param(
            ["node", "run"], "eval(require('fs').readFileSync(0) + '')", "exit", marks=NODE
        ),
    ],
)
def test_a_package_counts_if_the_command_names_it(project, command, code, kind):
    project.write("run", code)
    cases = [{"id": "a", "input": "require('flavour')", "expected": "x"}]
    project.define(cases, agent={"adapter": "command", "command": command})
    (trial,) = project.trials(code=2)
    assert trial["fault"]["kind"] == kind
