"""Packs and installed entry points, where Gatewright and the agent have an environment each."""

import json
import sysconfig
import textwrap
import venv
from pathlib import Path

import pytest

from runtime.worker.test_packs import GATE, MANIFEST
from support import CHECKOUT, Project

CASE = [{"input": "x", "checks": {"regex": "."}}]
# Every part says where it runs, and which of Gatewright's packages can be imported there.
PROBE = """
    import importlib.metadata, importlib.util, json, sys
    import helper

    def seen():
        names = [name for name in ("rich", "pydantic") if importlib.util.find_spec(name)]
        version = importlib.metadata.version("probe")
        return json.dumps([sys.prefix, names, helper.NAME, version])

    class Attachment:
        def wrap_hook(self, hook):
            open("attachment.json", "w").write(seen())
            return hook

    def register(registry):
        registry.add_scorer("score", lambda trial, case: {"passed": True, "reason": seen()})
        registry.add_adapter("agent", lambda: lambda text: seen())
        registry.add_attachment("attachment", Attachment)
        registry.add_framework("any", lambda candidate: lambda text: seen())
"""
PROBE_AGENT = {"adapter": "pack", "pack": "probe/agent"}


class Environment:
    """A virtual environment, into which packages are laid as an installer would."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        (folder / ".gitignore").write_text("*\n")
        self.prefix = str(folder)
        (self.site,) = folder.glob("lib/*/site-packages")

    def install(self, name, code, version="1.0", requires=(), pack=None):
        module = self.site / f"{name}.py"
        module.write_text(textwrap.dedent(code))
        self.describe(name, version, requires, pack, module.name)

    def describe(self, name, version, requires=(), pack=None, file="none.pth"):
        info = self.site / f"{name}-0.dist-info"
        info.mkdir(exist_ok=True)
        lines = [f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {requirement}" for requirement in requires]
        (info / "METADATA").write_text("\n".join(["Metadata-Version: 2.1", *lines, ""]))
        (info / "RECORD").write_text(f"{file},,\n")
        if pack:
            (info / "entry_points.txt").write_text(f"[gatewright.packs]\n{pack} = {name}:register")

    def install_probe(self, version="1.0", requires=("helper>=1", "gatewright"), code=PROBE):
        self.install("probe", code, version, requires, pack="probe")
        self.install("helper", f"NAME = {Path(self.prefix).name!r}")

    def install_example(self, version="1.0.0"):
        """Install examples/pack as an editable install does."""
        (self.site / "shop.pth").write_text(str(CHECKOUT / "examples/pack/src"))
        self.describe("shop_pack", version, pack="shop")


@pytest.fixture
def agents(project):
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    return Environment(project.root / ".venv")


@pytest.fixture
def tool(project, tmp_path):
    """Gatewright's own environment, from which `project` then runs it."""
    environment = Environment(tmp_path / "tool")
    packages = sysconfig.get_path("purelib")
    (environment.site / "own.pth").write_text(f"import site; site.addsitedir({packages!r})")
    project.scripts = tmp_path / "tool/bin"
    script = project.scripts / "gatewright"
    script.write_text(f"#!{project.scripts}/python\nimport gatewright.cli as c\nc.main()\n")
    script.chmod(0o755)
    return environment


def define_with_all_parts(project):
    attachments = [{"name": "probe", "pack": "probe/attachment"}]
    case = {"input": "x", "checks": [{"pack": "probe/score"}]}
    project.define([case], agent=PROBE_AGENT | {"attachments": attachments})


def seen_by_parts(project):
    (trial,) = project.trials()
    texts = trial["answer"]["output"], trial["scores"][0]["reason"]
    return [json.loads(text) for text in (*texts, project.read("attachment.json"))]


def seen_by_agent(project):
    (trial,) = project.trials()
    return json.loads(trial["answer"]["output"])


def test_a_pack_in_the_agents_environment_runs_there_and_wins(project, agents, tool):
    agents.install_probe("2.0")
    tool.install_probe()
    define_with_all_parts(project)
    assert seen_by_parts(project) == [[agents.prefix, [], ".venv", "2.0"]] * 3
    listed = [
        (pack["version"], pack["python"]) for pack in project("packs", "--json").json["packs"]
    ]
    assert listed == [("2.0", f"{agents.prefix}/bin/python"), ("1.0", f"{tool.prefix}/bin/python")]


def test_a_pack_beside_gatewright_takes_only_its_own_packages_to_the_agent(project, agents, tool):
    tool.install_probe()
    define_with_all_parts(project)
    beside = [tool.prefix, ["rich", "pydantic"], "tool", "1.0"]
    assert seen_by_parts(project) == [[agents.prefix, [], "tool", "1.0"], beside, beside]
    used = [(used["reason"], used["used_by"]) for used in project.run().json["interpreters"]]
    assert used == [(".venv", ["bot"]), ("gatewright", ["bot", "scorers"])]
    assert project("doctor", code=3).text.count("` imports") == 3


def test_a_framework_is_lent_and_other_packs_stay_out(project, agents, tool):
    tool.install_probe()
    other = "import rich\ndef register(registry): registry.add_scorer('any', print)"
    tool.install("other", other, requires=["rich"], pack="other")
    agents.install("helper", "NAME = 'the agent has its own'")
    project.define(CASE, "answer = object()")
    (trial,) = project.trials()
    assert json.loads(trial["answer"]["output"])[:3] == [agents.prefix, [], "the agent has its own"]
    assert not trial.get("log")


def test_an_adapter_that_needs_gatewrights_packages_stays_beside_it(project, agents, tool):
    tool.install_probe(requires=["helper", "rich"], code=f"\n    import rich{PROBE}")
    project.define(CASE, agent=PROBE_AGENT)
    assert seen_by_agent(project)[0] == tool.prefix
    project.define(CASE, agent=PROBE_AGENT | {"python": ".venv"})
    told = project.run(code=1).text
    assert "No module named 'rich'" in told and "install it there" in told


def test_the_example_is_fingerprinted_and_refused_in_the_agents_environment(project, agents):
    agents.install_example()
    project.write("gatewright.yaml", MANIFEST + GATE)
    project("baseline", "update")
    project.commit()
    assert project("gate", "--base", "HEAD", "faq", "--json").gate["verdict"] == "pass"
    agents.install_example("1.1.0")
    assert "scorer `brief` edited" in project("gate", code=3).text
    project.edit("gatewright.yaml", "shop/brief", "shop/brif")
    assert "did you mean `shop/brief`?" in project("run", "faq", "refunds", code=1).text


def test_only_workers_import_a_pack(project, agents):
    code = "import sys\nopen('importers', 'a').write(sys.prefix + '\\n')\nimport os; os._exit(4)"
    agents.install("probe", code, pack="probe")
    define_with_all_parts(project)
    project("validate")
    assert project.lines("importers") == []
    assert "exited with status 4" in project.run(code=1).text
    assert "exited with status 4" in project("packs", code=1).text
    assert set(project.lines("importers")) == {agents.prefix}


def test_each_member_and_each_eval_has_the_pack_of_its_own_environment(project, agents):
    crew = Environment(project.root / "crew")
    agents.install_probe("1.0")
    crew.install_probe("2.0")
    manifests = """
        {kind: Agent, id: plain, adapter: pack, pack: probe/agent}
        ---
        {kind: Agent, id: crew, adapter: pack, pack: probe/agent, python: crew}
        ---
        {kind: Workload, id: bot, chain: [plain, crew]}
        ---
        {kind: Eval, id: suite, cases: [{input: x, checks: {pack: probe/score}}]}
        ---
        {kind: Gate, id: check, target: bot, eval: suite}
    """
    project.write("gatewright.yaml", manifests)
    assert seen_by_agent(project) == [crew.prefix, [], "crew", "2.0"]
    told = " ".join(project("run", "crew", "suite", code=1).text.split())
    assert "scored by version 1.0 of the pack `probe`, but `crew` has version 2.0" in told


@pytest.mark.parametrize("way", ["copied", "path file", "import hook"])
def test_an_installed_entry_point_is_looked_for_in_the_agents_environment(project, agents, way):
    project.define([{"input": "x", "expected": "x"}], agent={"entrypoint": "shipped:answer"})
    assert f"{agents.prefix}/bin/python" in project("validate", code=1).text
    folder = agents.site if way == "copied" else project.root.parent / "source"
    Project(folder).write("shipped.py", "answer = lambda text: text")
    if way == "path file":
        (agents.site / "shipped.pth").write_text(f"# A comment\n{folder}\n")
    if way == "import hook":
        hook = f"import sys\nMAPPING = {{'shipped': {str(folder)!r}}}\n"
        (agents.site / "hook.py").write_text(f"{hook}sys.path += MAPPING.values()")
        (agents.site / "shipped.pth").write_text("import hook\n")
    assert project.run().json["summary"]["passes"] == 1


def test_an_eval_with_no_gate_looks_in_every_agents_environment(project):
    eval = "{kind: Eval, id: suite, cases: [{input: x, checks: {pack: probe/score}}]}"
    project.write("gatewright.yaml", eval)
    assert "no pack `probe` is installed" in project("validate", code=1).text
    Environment(project.root / "crew").install_probe()
    agent = "{kind: Agent, id: bot, adapter: command, command: [cat], python: crew}"
    project.write("gatewright.yaml", f"{eval}\n---\n{agent}")
    assert project.run().json["summary"]["passes"] == 1


def test_gatewrights_own_packages_are_not_the_agents(project, agents):
    project.define(CASE, agent={"entrypoint": "rich:print"})
    assert "there is no module `rich`" in project("validate", code=1).text


@pytest.mark.parametrize("keys", [{"python": ".venv/bin/python"}, {}])
def test_an_environment_that_is_not_built_fails_only_the_run(project, keys):
    project.write("requirements.txt", "shipped==1.0\n")
    project.define(CASE, agent={"entrypoint": "shipped:answer", **keys})
    assert project("validate", "--json").json["diagnostics"] == []
    project("compile")
    assert "requirements.txt" in project.run(code=2).json["unknown"]

    project.define(CASE, agent=PROBE_AGENT | keys)
    assert "no pack `probe` is installed yet" in project("validate").text
    project("compile", "--check")


def test_the_base_commit_uses_the_checkouts_environment(project, agents):
    agents.install("shipped", "def score(trial, case): return trial.output == 'x'")
    case = {"input": "x", "checks": {"python": "shipped:score"}}
    project.define([case], "answer = str", gate={"control": True})
    project("baseline", "update")
    project.commit()
    project.write("agent.py", "answer = lambda text: 'y'")
    gate = project("gate", "--base", "HEAD", "--json", code=3).gate
    assert gate["control"]["fault"] == "change"
