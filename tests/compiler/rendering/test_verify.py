"""Generated text is checked before any of it is written."""

import pytest

from gatewright.compiler.rendering.pipeline import compile_plan
from gatewright.compiler.rendering.render import render
from gatewright.compiler.rendering.templating import fill
from gatewright.compiler.rendering.verify import verify_sessions, verify_workflow
from gatewright.compiler.resolving.resolve import load_plan
from gatewright.spec.diagnostics import BadInput
from generated_files import GENERATED, WORKFLOW
from support import CHECKOUT


def test_a_template_refuses_an_unquoted_value():
    with pytest.raises(TypeError, match="unquoted"):
        fill("sessions.py.j2", manifest="plain", gates=[])


@pytest.mark.parametrize("code", ["import os", "from os import path", "eval('1')", "a.exec()", "("])
def test_python_is_checked_before_it_is_written(code):
    with pytest.raises(BadInput):
        verify_sessions(code)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("status=0", "status=0; echo user text"),
        ('name: "Gatewright"', 'name: "${{ secrets.X }}"'),
        ("checkout@3d3c42e5aac5ba805825da76410c181273ba90b1", "checkout@v7"),
        ("permissions: {}", "permissions: {}\npermissions: write-all"),
    ],
)
def test_yaml_is_checked_before_it_is_written(old, new):
    text = (CHECKOUT / WORKFLOW).read_text(encoding="utf-8")
    verify_workflow(text, [])
    with pytest.raises(BadInput):
        verify_workflow(text.replace(old, new), [])


@pytest.mark.parametrize(
    ("name", "addition"),
    [("gatewright_nox.py", "import os\n"), (WORKFLOW, "extra: {run: unknown-script}\n")],
)
def test_nothing_is_written_if_one_rendered_file_fails_its_check(
    started, monkeypatch, name, addition
):
    plan = load_plan(started.root)
    files = render(plan)
    files[plan.root / name] += addition
    monkeypatch.setattr(f"{compile_plan.__module__}.render", lambda plan: files)
    with pytest.raises(BadInput) as caught:
        compile_plan(plan, check_only=False)
    assert [diagnostic.code for diagnostic in caught.value.diagnostics] == ["unsafe-output"]
    assert not any((plan.root / generated).exists() for generated in GENERATED)
