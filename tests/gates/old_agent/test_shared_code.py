"""The old agent never runs the change's code."""

import json
import subprocess
import sys

import pytest

from gates.old_agent.shop import (
    AGENT,
    SCRIPT,
    blamed_by,
    break_a_case,
    define,
    excused_by,
    record,
    refusal,
)
from support import Project

exhaustive = pytest.mark.exhaustive
MODULE = """
    const BROKEN = "";
    export const answer = (text) => ([BROKEN, process.env.FLIPPED].includes(text) ? "no" : "yes");
"""
NODE_AGENT = """
    import { readFileSync } from "node:fs";
    import { answer } from "LIBRARY";
    console.log(answer(readFileSync(0, "utf8")));
"""


def break_the_script(project, file):
    project.edit(file, 'BROKEN=""', 'BROKEN="1"')


def site_packages(project):
    """Make the project's environment, and return the folder of its packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"])
    project.write(".gitignore", ".venv/\n__pycache__/\n")
    (folder,) = project.root.glob(".venv/lib/*/site-packages")
    return folder.relative_to(project.root)


def install(project, files):
    """Lay files out as an installer does for the project's own distribution."""
    site = site_packages(project)
    origin = json.dumps({"url": project.root.as_uri(), "dir_info": {}})
    metadata = {"METADATA": "Name: shop\nVersion: 1\n", "direct_url.json": origin}
    metadata["RECORD"] = "".join(f"{name},,\n" for name in files)
    for name, text in metadata.items():
        project.write(site / "shop-1.dist-info" / name, text)
    for name, text in files.items():
        project.write(site / name, text)
    return site


FINDER = """
    import sys
    from importlib.machinery import PathFinder

    class Finder:
        def find_spec(name, path=None, target=None):
            return PathFinder.find_spec(name, [FOLDER]) if name == "shop" else None

    sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize(
    "kind", ["finder", *(pytest.param(each, marks=exhaustive) for each in ("path", "copy"))]
)
def test_an_installed_project_still_gives_the_old_agent_its_own_code(project, kind):
    folder = str(project.root / "libs" / "core")
    finder = FINDER.replace("FOLDER", repr(folder))
    layouts = {
        "finder": {"a.pth": "import __editable___shop", "__editable___shop.py": finder},
        "path": {"a.pth": folder},
        "copy": {"shop/__init__.py": AGENT.replace('""', '"1"', 1)},
    }
    install(project, layouts[kind])
    project.write("libs/core/shop/__init__.py", AGENT)
    define(project, "from shop import answer")
    recorded = record(project)
    break_a_case(project, "libs/core/shop/__init__.py")
    assert blamed_by(project) == recorded


@exhaustive
def test_an_installed_copy_that_has_no_source_of_its_name_is_refused(project):
    site = install(project, {"shop_built.py": AGENT})
    project.write("logic.py.in", AGENT)
    define(project, "from shop_built import answer")
    record(project)
    for file in ("logic.py.in", site / "shop_built.py"):
        break_a_case(project, file)
    assert "shop_built.py`, which was installed from this checkout" in refusal(project)


def test_an_editable_install_is_refused_where_python_starts_without_the_hooks(project):
    install(project, {"a.pth": str(project.root / "src")})
    project.write("src/shop.py", AGENT + "\n    print(answer(input()))")
    define(project, None, command=["python", "-I", "-m", "shop"])
    record(project)
    break_a_case(project, "src/shop.py")
    assert "starts Python without Gatewright's PYTHONPATH" in refusal(project)


def test_an_absolute_path_is_refused_only_if_the_change_touches_its_file(project):
    path = project.write("broken.txt", "")
    define(project, AGENT.replace('BROKEN = ""', f"BROKEN = open({str(path)!r}).read()"))
    recorded = record(project)
    project.write("other.py", "")
    assert excused_by(project) == recorded
    project.write("broken.txt", "1")
    assert "it uses this checkout's `broken.txt`" in refusal(project)


@exhaustive
def test_pythonpath_into_the_checkout_is_led_into_the_copy(project):
    project.write("tools/deep/logic.py", AGENT)
    define(project, "from logic import answer")
    env = {"PYTHONPATH": str(project.root / "tools" / "deep")}
    recorded = record(project, env)
    break_a_case(project, "tools/deep/logic.py")
    assert blamed_by(project, env=env) == recorded


@pytest.mark.parametrize("call", ["decide", pytest.param('"$TOP/bin/decide"', marks=exhaustive)])
def test_a_script_that_finds_a_program_in_the_checkout_is_refused(project, call):
    project.write("bin/decide", "\n    #!/bin/sh" + SCRIPT).chmod(0o755)
    project.write("run.sh", call)
    define(project, None, command=["sh", "run.sh"])
    env = {"TOP": str(project.root)}
    if call == "decide":
        env = {"PATH": f"{project.root}/bin:{project.env['PATH']}"}
    record(project, env)
    break_the_script(project, "bin/decide")
    assert f"it reaches `{project.root}" in refusal(project, env=env)


def built_agent(project, script):
    project.write(".gitignore", "dist/\n")
    project.write("dist/built.sh", project.write("src/source.sh", SCRIPT).read_bytes())
    project.write("run.sh", script)
    define(project, None, command=["sh", "run.sh"])
    return record(project)


def test_build_output_is_refused_if_the_change_may_have_made_it(project):
    recorded = built_agent(project, "sh dist/built.sh || echo no")
    project.write("README.md", "This builds nothing.")
    assert excused_by(project) == recorded
    for file in ("src/source.sh", "dist/built.sh"):
        break_the_script(project, file)
    assert "it needs `dist`, which git ignores" in refusal(project)


@exhaustive
def test_a_generated_module_is_missed_even_by_an_agent_that_does_without(project):
    code = """
        import importlib

        try:
            answer = importlib.import_module("gener" + "ated").answer
        except ImportError:
            answer = lambda text: "no" if text == "1" else "yes"
    """
    project.write(".gitignore", "generated.py\n")
    files = ["generated.py", "generated.py.in"]
    for file in files:
        project.write(file, AGENT)
    define(project, code)
    record(project)
    for file in files:
        break_a_case(project, file)
    assert "it needs `generated.py`, which git ignores" in refusal(project)


@exhaustive
def test_a_built_script_that_is_unchanged_does_not_vouch_for_its_imports(project):
    project.write(".gitignore", "dist/\n")
    project.write("dist/agent.mjs", NODE_AGENT.replace("LIBRARY", "./logic.mjs"))
    files = ["dist/logic.mjs", "src/logic.mts"]
    for file in files:
        project.write(file, MODULE)
    define(project, None, command=["node", "dist/agent.mjs"])
    record(project)
    for file in files:
        break_a_case(project, file)
    assert "`dist/logic.mjs`" in refusal(project)


@exhaustive
@pytest.mark.parametrize(
    ("command", "reason"),
    [(["docker", "run", "-i", "shop"], "runs a container"), (["till"], "the installed `till`")],
)
def test_a_program_that_was_built_elsewhere_from_the_change_is_refused(
    project, tmp_path, command, reason
):
    machine = Project(tmp_path / "bin")
    machine.write(command[0], "\n    #!/bin/sh" + SCRIPT).chmod(0o755)
    env = {"PATH": f"{machine.root}:{project.env['PATH']}"}
    project.write("cmd/till/main.go", "package main\n")
    define(project, None, command=command)
    record(project, env)
    project.write("cmd/till/main.go", "package main // changed\n")
    break_the_script(machine, command[0])
    assert reason in refusal(project, env=env)


@exhaustive
def test_a_server_that_the_agent_starts_itself_is_its_own(project):
    own_server = """
    import socket

    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    """
    define(project, AGENT + own_server)
    recorded = record(project)
    break_a_case(project)
    assert blamed_by(project) == recorded


@exhaustive
def test_an_agent_that_builds_itself_gets_a_folder_of_its_own(project):
    build = "mkdir -p dist; cp src/source.sh dist/$$; mv dist/$$ dist/built.sh"
    recorded = built_agent(project, f"{build}; sh dist/built.sh")
    break_the_script(project, "src/source.sh")
    assert blamed_by(project) == recorded
    assert project.read("dist/built.sh") == project.read("src/source.sh")


@pytest.mark.parametrize("link", ["absolute", pytest.param("relative", marks=exhaustive)])
def test_a_linked_node_package_is_refused_unless_the_link_leads_into_the_copy(project, link):
    project.write(".gitignore", "node_modules/\n")
    project.write("packages/core/package.json", '{"name": "logic", "exports": "./main.mjs"}')
    project.write("packages/core/main.mjs", MODULE)
    project.write("agent.mjs", NODE_AGENT.replace("LIBRARY", "logic"))
    (project.root / "node_modules").mkdir()
    folder = project.root / "packages/core" if link == "absolute" else "../packages/core"
    (project.root / "node_modules" / "logic").symlink_to(folder)
    define(project, None, command=["node", "agent.mjs"])
    recorded = record(project)
    break_a_case(project, "packages/core/main.mjs")
    if link == "absolute":
        assert "it uses this checkout's `packages/core/main.mjs`" in refusal(project)
    else:
        assert blamed_by(project) == recorded


@exhaustive
def test_a_wrapper_on_the_path_that_leads_into_the_checkout_is_refused(project, tmp_path):
    machine = Project(tmp_path / "bin")
    machine.write("till", f"#!/bin/sh\nexec sh {project.root}/till.sh\n").chmod(0o755)
    env = {"PATH": f"{machine.root}:{project.env['PATH']}"}
    project.write("till.sh", SCRIPT)
    define(project, None, command=["till"])
    record(project, env)
    break_the_script(project, "till.sh")
    assert f"it reaches `{project.root}/till.sh`" in refusal(project, env=env)
