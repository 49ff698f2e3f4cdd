"""The old agent gets the checkout's private files and variables, and never the change's code."""

import json
import subprocess
import sys

import pytest

from gates.old_agent.shop import (
    AGENT,
    DRIFT,
    blamed_by,
    break_a_case,
    define,
    excused_by,
    record,
    refusal,
)
from support import Project

exhaustive = pytest.mark.exhaustive
SCRIPT = """
    BROKEN=""
    read -r text
    if [ "$text" = "$BROKEN" ] || [ "$text" = "$FLIPPED" ]; then echo no; else echo yes; fi
"""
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


def test_both_sides_get_ignored_files_and_the_same_variables(project):
    code = AGENT.replace('else "yes"', 'else open("data/word").read() + os.environ["MARK"]')
    define(project, code, files=["index/*.bin"])
    settings = "kind: Project\nenv_files: [.env]\n---\n"
    project.write("gatewright.yaml", settings + project.read("gatewright.yaml"))
    project.write(".gitignore", ".env\ndata/\nindex/\n")
    for name, text in {".env": "MARK=!", "data/word": "yes", "index/a.bin": "1"}.items():
        project.write(name, text)
    recorded = record(project)
    project.write("agent.py", project.read("agent.py") + "\nREWORDED = 1\n")
    assert excused_by(project) == recorded


@pytest.mark.parametrize("before", ["", pytest.param("FLIPPED=9", marks=exhaustive)])
def test_a_committed_env_file_is_a_part_of_the_change(project, before):
    define(project)
    settings = "kind: Project\nenv_files: [settings.env]\n---\n"
    project.write("gatewright.yaml", settings + project.read("gatewright.yaml"))
    project.write("settings.env", before)
    recorded = record(project)
    project.write("settings.env", "FLIPPED=1")
    assert blamed_by(project) == recorded


@exhaustive
def test_a_secret_that_only_the_old_agent_needs_is_named(project):
    define(project, secrets=["OLD_TOKEN"])
    record(project, {"OLD_TOKEN": "a-long-secret-value"})
    define(project)
    break_a_case(project)
    assert "`OLD_TOKEN` must be set" in refusal(project)


@pytest.mark.parametrize(
    "file", ["gatewright.yaml", pytest.param("requirements.txt", marks=exhaustive)]
)
def test_a_change_that_sets_up_the_machine_for_both_agents_is_refused(project, file):
    define(project)
    record(project)
    if file == "gatewright.yaml":
        settings = "kind: Project\nci: {setup: [{run: ./start-something.sh}]}\n---\n"
        project.write(file, settings + project.read(file))
        expected = "this change edits `ci.setup`"
    else:
        project.write(file, "")
        expected = "would run on this change's `requirements.txt`"
    assert expected in refusal(project, "--base", "main", env=DRIFT)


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


READS_AN_INDEX = AGENT.replace('BROKEN = ""', 'BROKEN = open("index/broken.json").read()')


def test_ignored_data_is_refused_only_if_the_change_touches_what_builds_it(project):
    project.write(".gitignore", "index/\n")
    project.write("build.py", 'open("index/broken.json", "w").write(open("corpus/a.md").read())')
    files = ["corpus/a.md", "index/broken.json"]
    for file in files:
        project.write(file, "")
    define(project, READS_AN_INDEX)
    recorded = record(project)
    project.write("agent.py", project.read("agent.py") + "\nREWORDED = 1\n")
    assert excused_by(project) == recorded
    for file in files:
        project.write(file, "1")
    assert "`index/broken.json`, which git ignores and which `build.py`" in refusal(project)


@exhaustive
def test_a_script_of_the_agents_own_is_not_taken_for_what_builds_its_data(project):
    project.write(".gitignore", "data/\n")
    project.write("data/word", "yes")
    project.write("run.sh", ". ./logic.sh")
    project.write("logic.sh", SCRIPT.replace("echo yes", "cat data/word 2> /dev/null"))
    define(project, None, command=["sh", "run.sh"])
    recorded = record(project)
    project.write("logic.sh", project.read("logic.sh") + "\nREWORDED=1\n")
    assert excused_by(project) == recorded


def test_the_old_agent_builds_for_itself_what_the_new_one_has_just_built(project):
    code = """
        import os, shutil, tempfile

        if not os.path.exists("index.json"):
            os.replace(shutil.copy("corpus.txt", tempfile.mktemp(dir=".")), "index.json")

        def answer(text):
            return "no" if text in open("index.json").read() else "yes"
    """
    project.write(".gitignore", "index.json\ntmp*\n")
    project.write("corpus.txt", "none")
    define(project, code)
    recorded = record(project)
    project.write("corpus.txt", "1")
    (project.root / "index.json").unlink()
    assert blamed_by(project) == recorded


@exhaustive
def test_a_version_that_each_install_writes_does_not_hide_the_old_agent(project):
    project.write(".gitignore", "_version.py\n")
    project.write("shop/__init__.py", "from shop._version import VERSION")
    project.write("shop/_version.py", "VERSION = 1")
    define(project, AGENT.replace("import os", "import os, shop"))
    recorded = record(project)
    project.write("shop/_version.py", "VERSION = 2")
    assert excused_by(project) == recorded
