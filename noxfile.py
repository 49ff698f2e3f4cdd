"""The project's own checks. `.ci/nox` makes the environment that they run in."""

import os
import shutil
import sys
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"

CHECKOUT = Path(__file__).resolve().parent
TOOLS = CHECKOUT / ".tools"
PAGE_TOOLS = TOOLS / "page-tools" / "node_modules" / ".bin"
# With loopback only, since Dask and Chromium open sockets to public addresses of their own accord.
OFFLINE = "python", "tests/install/offline.py"
# The folders of tests that need only Python, and are not among the fast ones of pyproject.toml.
SLOW = "tests/features", "tests/manual", "tests/runtime/targets", "tests/runtime/worker"
# The folders of tests/ that need more than Python, each of which has a session of its name.
OWN_SESSIONS = {"agents", "browser", "coding", "faults", "install", "model", "workflow"}
# The simulations use a process for each core already.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
# The lock file of each dependency group that has one.
LOCKS = {"dev": "requirements.lock"}
# Likewise for the groups that are installed without Gatewright, each in .tools under its name.
LOCKS_APART = {
    "agents": "tests/agents/requirements.lock",
    "crewai": "tests/agents/crewai/requirements.lock",
    "old-openai": "tests/agents/old-openai/requirements.lock",
    "pipx": "tests/install/pipx/requirements.lock",
}
# The tests that lean most on libraries, which the session `lowest` runs.
LOWEST = (
    "tests/test_fingerprints.py",
    "tests/test_frozen.py",
    "tests/cli/test_exit_codes.py",
    "tests/runtime/gateway/test_protocols.py",
    "tests/runtime/targets/test_adapters.py::test_what_a_provider_is_sent",
    "tests/runtime/targets/test_adapters.py::test_what_a_provider_may_answer",
    "tests/runtime/targets/test_adapters.py::test_a_missing_or_bad_key_stops_the_run_as_unknown",
)
LOWEST_WITH_EXTRAS = ("tests/runtime/targets/test_mcp.py",)
PROGRAMS = {
    "python3.10": ["python=3.10"],
    "python3.13": ["python=3.13"],
    "python3.14": ["python=3.14"],
    "actions": ["act=0.2.87", "actionlint=1.7.12", "shellcheck=0.11.0"],
    # gitlab-ci-local crashes on Node 20.
    "gitlab": ["nodejs=22", "rsync"],
    "llama": ["llama.cpp=9222=cpu*"],
}
POETRY = "poetry==2.5.4"
PNPM = "pnpm@10.34.10"
GITLAB_CI_LOCAL = "gitlab-ci-local@4.75.1"


@nox.session
def demo(session: nox.Session) -> None:
    """Watch a gate catch a regression."""
    session.run("python", "examples/demo.py")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the fast tests. Pass `-- PATH` to run those of a file or a folder instead."""
    session.run(*offline_if_asked(), *pytest(session))


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the layering of imports, and the HTML report's script and style."""
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")
    lint_page(session)


@nox.session
def example(session: nox.Session) -> None:
    """Check each example's generated files, and run its gates."""
    for manifest in sorted(CHECKOUT.glob("examples/*/gatewright.yaml")):
        session.chdir(manifest.parent)
        session.run("gatewright", "compile", "--check")
        if manifest.with_name("baselines").exists():
            session.run("nox", "-s", "gate")


@nox.session(default=False)
def generate(session: nox.Session) -> None:
    """Regenerate schemas/ and docs/reference/."""
    session.run("python", "schemas/generate.py")
    session.run("python", "docs/generate.py")


@nox.session(default=False)
def freeze(session: nox.Session) -> None:
    """Freeze this version's stored formats and interface, for later ones to be held to."""
    session.run("python", "-m", "frozen.freeze", *session.posargs, env={"PYTHONPATH": "tests"})


@nox.session(default=False)
def lock(session: nox.Session) -> None:
    """Regenerate the lock files. Pass `-- --upgrade` to move their pins."""
    command = "uv pip compile --universal --python-version 3.11 --no-header --no-annotate"
    for group, file in (LOCKS | LOCKS_APART).items():
        project = ["pyproject.toml"] if group in LOCKS else []
        options = *project, "--group", group, "-o", file
        session.run(*command.split(), *options, *session.posargs, silent=True)
        if "://" in (CHECKOUT / file).read_text():
            session.error(f"{file} holds a URL, which other machines may not reach")


@nox.session(default=False)
def install(session: nox.Session) -> None:
    """Slow: install from a wheel and from a git URL, and use the result offline."""
    install_programs(session, "python3.10")
    install_programs(session, "python3.13")
    install_programs(session, "python3.14")
    install_apart(session, "pipx")
    session.run(*pytest(session, "tests/install"))


@nox.session(default=False)
def lowest(session: nox.Session) -> None:
    """Slow: test with the lowest version of each dependency. `-- --exhaustive` tests more."""
    venv = TOOLS / "lowest"
    session.run("uv", "venv", "--quiet", "--clear", venv)
    install = "uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", venv
    # Without `--upgrade`, a later version that pytest has brought would stay.
    lowest_direct = "--upgrade", "--resolution", "lowest-direct", "--requirement", "pyproject.toml"
    python = *OFFLINE, venv / "bin" / "python", "-m"
    session.run(*install, "--constraint", LOCKS["dev"], "hypothesis", "pytest", "pytest-xdist")
    session.run(*install, "--no-deps", "--editable", ".")

    # First without the extras, which need later versions of some dependencies.
    session.run(*install, *lowest_direct)
    session.run(*python, *pytest(session, *LOWEST))

    session.run(*install, *lowest_direct, "--all-extras")
    folders = LOWEST_WITH_EXTRAS
    if "--exhaustive" in session.posargs:
        settings = nox.project.load_toml("pyproject.toml")["tool"]["pytest"]["ini_options"]
        fast = [str(path) for pattern in settings["testpaths"] for path in Path().glob(pattern)]
        folders = *fast, *SLOW
        session.run(*install, "matplotlib", "pre-commit", "uv")
    # The schemas are shipped as files, which only the locked pydantic has to generate.
    session.run(
        *python, *pytest(session, *folders), "--ignore", "tests/spec/test_generated_schemas.py"
    )


@nox.session(default=False)
def workflow(session: nox.Session) -> None:
    """Slow: lint generated workflows, execute them with act, and run the GitLab job."""
    install_programs(session, "actions")
    install_package_managers(session)
    install_gitlab(session)
    session.run(*pytest(session, "tests/workflow"))


@nox.session(default=False)
def model(session: nox.Session) -> None:
    """Slow: gate a real model behind llama.cpp."""
    install_model(session)
    session.run(*OFFLINE, *pytest(session, "tests/model"))


@nox.session(default=False)
def agents(session: nox.Session) -> None:
    """Slow: gate agents on the real frameworks and SDKs, against a scripted model."""
    install_frameworks(session)
    install_apart(session, "crewai")
    install_apart(session, "old-openai")
    session.run(*OFFLINE, *pytest(session, "tests/agents"))


@nox.session(default=False)
def coding(session: nox.Session) -> None:
    """Slow: gate Claude Code and Codex, against a scripted model."""
    install_node_packages(session, "coding-agents", "tests/coding/programs")
    session.run(*OFFLINE, *pytest(session, "tests/coding"))


@nox.session(default=False)
def faults(session: nox.Session) -> None:
    """Slow: kill runs and Dask workers, fill disks, and throttle providers."""
    session.run(*OFFLINE, *pytest(session, "tests/faults"))


@nox.session(default=False)
def slow(session: nox.Session) -> None:
    """Slow: the tests of the features, the adapters, the workers and the manual."""
    session.run(*offline_if_asked(), *pytest(session, *SLOW))


@nox.session(default=False)
def browser(session: nox.Session) -> None:
    """Slow: the HTML report in Chromium. Set SCREENSHOTS to a folder to keep pictures of it."""
    if not shutil.which("chromium"):
        session.error("chromium must be on PATH")
    install_page_tools(session)
    session.run(*OFFLINE, *pytest(session, "tests/browser"))


@nox.session(name="bench-gates", default=False)
def bench_gates(session: nox.Session) -> None:
    """Slow: the default gate's error rates. Pass `-- --plot docs/power.png` for the docs."""
    session.run("python", "benchmarks/gates.py", *session.posargs, env=ONE_THREAD)


@nox.session(name="bench-gates-quick", default=False)
def bench_gates_quick(session: nox.Session) -> None:
    """The default gate's targets, on few enough pull requests for every change."""
    tables = "means", "limits", "prohibitions", "small-changes", "incremental"
    session.run("python", "benchmarks/gates.py", "--quick", "--tables", *tables, env=ONE_THREAD)


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Slow: time and memory, beside bare floors, pydantic-evals and Inspect."""
    # Installed as a user would, and all in one environment, so that none starts with an edge.
    venv = TOOLS / "bench"
    session.run("uv", "venv", "--quiet", "--allow-existing", venv)
    install = "uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", venv
    session.run(*install, "--group", "peers", "--reinstall-package", "gatewright", ".")
    session.run(venv / "bin" / "python", "benchmarks/speed.py", *session.posargs)


@nox.session(name="model-server", default=False)
def model_server(session: nox.Session) -> None:
    """Serve that model on loopback until interrupted. Pass `-- PORT` to choose the port."""
    install_model(session)
    session.run("python", "tests/model/server.py", *session.posargs)


def offline_if_asked() -> tuple[str, ...]:
    """Return the prefix that leaves a command loopback alone, which not every machine allows."""
    return OFFLINE if os.environ.get("TESTS_OFFLINE") else ()


def pytest(session: nox.Session, *folders: str) -> list[str]:
    """Return the command that tests these folders, or the paths that were given after `--`."""
    is_narrowed = any(argument.startswith("tests/") for argument in session.posargs)
    paths = () if is_narrowed else folders
    # One process more than two cores, since many tests wait for a timeout or a server.
    return ["pytest", "-n", "3", "--dist", "worksteal", *paths, *session.posargs]


def lint_page(session: nox.Session) -> None:
    """Check the style and the types of the HTML report's files."""
    install_page_tools(session)
    session.run(PAGE_TOOLS / "biome", "check", "--error-on-warnings", "templates/report")
    session.run(PAGE_TOOLS / "tsc")

    # Only the joined scripts show a name that two of them declare, or that none uses.
    scripts = sorted(CHECKOUT.glob("templates/report/script/*.js"))
    joined = TOOLS / "joined-script.js"
    joined.write_text("".join(script.read_text("utf-8") for script in scripts), "utf-8")
    rules = "--only=suspicious/noRedeclare", "--only=correctness/noUnusedVariables"
    session.run(PAGE_TOOLS / "biome", "lint", "--error-on-warnings", *rules, joined)


def install_programs(session: nox.Session, name: str) -> None:
    prefix, pins = TOOLS / name, " ".join(PROGRAMS[name])
    stamp = prefix / "installed-from"
    if stamp.exists() and stamp.read_text() == pins:
        return
    if not shutil.which("micromamba"):
        session.error(f"micromamba must be on PATH, to install {pins} from conda-forge")
    shutil.rmtree(prefix, ignore_errors=True)
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix]
    session.run(*create, "--override-channels", "-c", "conda-forge", *PROGRAMS[name])
    stamp.write_text(pins)


def install_apart(session: nox.Session, group: str) -> None:
    """Make an environment that holds a group's locked packages, and nothing of Gatewright's."""
    venv = TOOLS / group
    session.run("uv", "venv", "--quiet", "--allow-existing", venv)
    sync = "uv", "pip", "sync", "--quiet", "--compile-bytecode", "--python", venv
    session.run(*sync, LOCKS_APART[group])


def install_package_managers(session: nox.Session) -> None:
    """Install Poetry and pnpm, with which the tests' projects lock and install their packages."""
    if not shutil.which("npm"):
        session.error("Node.js and npm must be on PATH")
    prefix = TOOLS / "package-managers"
    folders = {"UV_TOOL_DIR": str(prefix / "uv"), "UV_TOOL_BIN_DIR": str(prefix / "bin")}
    install = "uv", "tool", "install", "--quiet", "--compile-bytecode"
    session.run(*install, "--python", sys.executable, POETRY, env=folders)
    quietly = "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"
    session.run("npm", "install", "--global", "--prefix", prefix, PNPM, *quietly)


def install_gitlab(session: nox.Session) -> None:
    """Install gitlab-ci-local beside the Node that it runs on."""
    install_programs(session, "gitlab")
    prefix = TOOLS / "gitlab"
    quietly = "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"
    session.run("npm", "install", "--global", "--prefix", prefix, GITLAB_CI_LOCAL, *quietly)


def install_frameworks(session: nox.Session) -> None:
    """Install the agents' frameworks for Python and for Node, where Gatewright is not."""
    install_apart(session, "agents")
    install_node_packages(session, "agents-node", "tests/agents/node")


def install_page_tools(session: nox.Session) -> None:
    """Install Biome, TypeScript and axe, which check the HTML report."""
    install_node_packages(session, "page-tools", "tests/browser/tools")


def install_node_packages(session: nox.Session, name: str, locked_in: str) -> None:
    """Install what a folder's package-lock.json lists, and run none of its install scripts."""
    if not shutil.which("npm"):
        session.error("Node.js and npm must be on PATH")
    packages = TOOLS / name
    lock = (CHECKOUT / locked_in / "package-lock.json").read_text()
    stamp = packages / "node_modules" / "installed-from"
    if stamp.exists() and stamp.read_text() == lock:
        return
    shutil.copytree(CHECKOUT / locked_in, packages, dirs_exist_ok=True)
    quietly = "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"
    session.run("npm", "ci", "--prefix", packages, *quietly)
    stamp.write_text(lock)


def install_model(session: nox.Session) -> None:
    install_programs(session, "llama")
    weights, recipe = TOOLS / "model.gguf", CHECKOUT / "tests" / "model" / "weights.py"
    if weights.exists() and weights.stat().st_mtime > recipe.stat().st_mtime:
        return
    # Apart from .venv, so that the product cannot come to rely on these packages.
    venv = TOOLS / "converter"
    session.run("uv", "venv", "--quiet", "--allow-existing", venv)
    session.run("uv", "pip", "install", "--quiet", "--python", venv, "--group", "model")
    session.run(venv / "bin" / "python", recipe, weights, env={"HF_HUB_DISABLE_TELEMETRY": "1"})
