"""The repository's code is what runs, and each trial gets its own answer."""

import os
import py_compile
import sys

import pytest

CASE = [{"id": "a", "input": "x", "expected": "x"}]
AGENT = "from shop.core import WORD\ndef answer(text): return WORD"
COMMAND = {"adapter": "command", "command": [sys.executable, "scripts/main.py"]}


def outputs(project, *arguments, code=0):
    trials = project.trials(*arguments, code=code)
    return [t["answer"]["output"] if "answer" in t else t["fault"]["message"] for t in trials]


@pytest.fixture
def site(tmp_path_factory):
    return tmp_path_factory.mktemp("env") / "site-packages"


def install(site, files, distribution="shop"):
    files = files | {f"{distribution}-1.0.dist-info/RECORD": "".join(f"{f},,\n" for f in files)}
    for name, text in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    return {"env": {"PYTHONPATH": str(site)}}


@pytest.mark.parametrize(
    ("folder", "declaration", "is_namespace", "adapter"),
    [
        ("src", "", False, COMMAND),
        (".", "", False, COMMAND),
        ("lib", "", False, {}),
        ("packages/shop/code", "", False, {}),
        ("code", "[tool.setuptools.packages.find]\nwhere = ['code']", True, {}),
    ],
)
def test_the_repository_wins_over_an_installed_copy(
    project, site, folder, declaration, is_namespace, adapter
):
    package = {} if is_namespace else {"shop/__init__.py": ""}
    env = install(site, package | {"shop/core.py": "WORD = 'old'"})
    for name, text in (package | {"shop/core.py": "WORD = 'new'"}).items():
        project.write(f"{folder}/{name}", text)
    project.write("pyproject.toml", f"[project]\nname = 'Shop'\n{declaration}")
    project.write("scripts/main.py", "from shop.core import WORD\nprint(WORD)")
    project.define(CASE, AGENT, agent=env | adapter)
    assert outputs(project) == ["new"]

    (project.root / folder / "shop/core.py").rename(project.root / folder / "shop/other.py")
    assert "No module named 'shop.core'" in outputs(project, code=2)[0]


def test_a_finder_for_another_checkout_loses_also_in_a_subprocess(project, site):
    finder = f"""
import sys
from importlib.machinery import PathFinder
class Finder:
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [{str(site / "other")!r}]) if name == "shop" else None
sys.meta_path.append(Finder)
"""
    env = install(site, {"other/shop/__init__.py": "WORD = 'old'", "finder.py": finder}, "link")
    project.write("src/shop/__init__.py", "WORD = 'new'")
    code = """
        import subprocess, sys
        def answer(text):
            command = [sys.executable, "-c", "import finder, shop; print(shop.WORD, end='')"]
            return subprocess.check_output(command, text=True)
    """
    project.define(CASE, code, agent=env)
    assert outputs(project) == ["new"]


def test_namesakes_stay_apart_and_built_parts_come_from_the_copy(project, site):
    install(site, {"vendor/__init__.py": "WORD = 'vendor'"}, "vendor")
    env = install(site, {"shop/__init__.py": "", "shop/_version.py": "NUMBER = '1.0'"})
    project.write("setup.cfg", "[metadata]\nname = shop")
    for name in ("src/vendor/__init__.py", "src/colorsys.py"):
        project.write(name, "raise RuntimeError('the namesake ran')")
    project.write("src/shop/__init__.py", "from shop._version import NUMBER")
    code = "import colorsys, shop, vendor\ndef answer(text): return vendor.WORD + shop.NUMBER"
    project.define(CASE, code, agent=env)
    assert outputs(project) == ["vendor1.0"]


@pytest.mark.parametrize("mode", ["TIMESTAMP", "UNCHECKED_HASH"])
@pytest.mark.parametrize("adapter", [{}, COMMAND])
def test_stale_bytecode_does_not_run(project, mode, adapter):
    load = "import sys; sys.path.append('.'); part = __import__('par' + 't')\n"
    project.write("scripts/main.py", load + "print(part.WORD)")
    project.define(CASE, load + "def answer(text): return part.WORD", agent=adapter)
    file = project.write("part.py", "WORD = 'old'")
    py_compile.compile(str(file), invalidation_mode=py_compile.PycInvalidationMode[mode])
    before = file.stat()
    for word in ("new", "end"):
        file.write_text(f"WORD = '{word}'")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert outputs(project) == [word]


def test_the_bytecode_of_a_deleted_module_does_not_run(project):
    project.git("init", "-q")
    project.define(CASE, "import part\ndef answer(text): return text")
    file = project.write("part.py", "")
    py_compile.compile(str(file), str(file.with_suffix(".pyc")))
    file.unlink()
    assert "leftover bytecode" in outputs(project, code=2)[0]


def test_forks_and_late_changes_leave_each_case_its_own_answer(project):
    code = """
        import multiprocessing, os, sys, threading
        def answer(text):
            if text == "late":
                reply = {"output": "late"}
                threading.Timer(0.2, reply.update, [{"output": "changed"}]).start()
                return reply
            if text == "pool":
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    return pool.apply(str, [text])
            if text == "write":
                os.write(4, b'{"type": "done", "serial": 1, "value": "stray"}\\n[]\\n')
                return text
            child = os.fork()
            if child:
                return f"{text} {os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}"
            if text == "exit":
                sys.exit(7)
            if text == "raise":
                raise ValueError
            return "the child's"
    """
    inputs = ["exit", "raise", "return", "late", "pool", "write", "exit"]
    cases = [{"id": f"c{n}", "input": text, "expected": text} for n, text in enumerate(inputs)]
    project.define(cases, code, agent={"concurrency": 1})
    assert outputs(project) == ["exit 7", "raise 1", "return 0", "late", "pool", "write", "exit 7"]
