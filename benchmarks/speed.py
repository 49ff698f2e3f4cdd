"""Time and memory, beside floors and rivals, in one run. Exits 1 if a target is missed.

Each figure is a whole process, start-up included. Short ones are the best of a few runs.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tables import print_table

HERE = Path(__file__).resolve().parent
GATEWRIGHT = Path(sys.executable).with_name("gatewright")
RIVAL = "with_pydantic_evals.py"
AGENT = "def echo(text): return text\ndef large(text): return text + ' word' * 200_000\n"
# The cases of a large eval are as long as real ones, and these agents answer with their start.
QUESTION = ": " + "my parcel is late, nobody has answered, and I would like my money back. " * 4
SOUND_AGENT = "def echo(text): return text.split(':')[0]\n"
BROKEN_AGENT = "def echo(text): return 'no' if text.startswith('say 77:') else text.split(':')[0]\n"
REFUSING_AGENT = "def echo(text): return 'Sorry, I cannot help with that.'\n"
PULL_REQUEST_GATE = "gate", "--base", "main", "--json", "--junit", ".gatewright/junit.xml"
GATE_RULES = {"statistical": "", "deterministic": "deterministic: true"}


class Measure(NamedTuple):
    seconds: float
    # Of the largest single process.
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure(
    folder: Path,
    *command: object,
    repeats: int = 3,
    says: str = "",
    exit_code: int = 0,
    keeps_runs: bool = False,
) -> Measure:
    found = []
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as output:
            started = time.perf_counter()
            # HOME keeps the rivals' caches and logs in the scratch folder.
            env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
            process = subprocess.Popen(map(str, command), cwd=folder, env=env, stdout=output)
            _, status, usage = os.wait4(process.pid, 0)
            found.append(Measure(time.perf_counter() - started, usage.ru_maxrss / 1024))
            output.seek(0)
            # Not all of it, since a process starts with the peak memory of its parent.
            text = output.read(2**22)
        if os.waitstatus_to_exitcode(status) != exit_code or says not in text.replace(",", ""):
            sys.exit(f"{command} did not do its work:\n{text}")
        if not keeps_runs:
            shutil.rmtree(folder / ".gatewright" / "runs", ignore_errors=True)
    return min(found)


def case_line(number: int, question: str) -> str:
    row = {"id": f"c{number}", "input": f"say {number}{question}", "expected": f"say {number}"}
    return json.dumps(row) + "\n"


def project(folder: Path, cases: int, agent: str, question: str = "") -> Path:
    folder.mkdir()
    with (folder / "cases.jsonl").open("w") as file:
        file.writelines(case_line(number, question) for number in range(cases))
    (folder / "agent.py").write_text(AGENT)
    manifest = f"kind: Agent\nid: a\n{agent}\n---\nkind: Eval\nid: e\ncases: cases.jsonl\n"
    (folder / "gatewright.yaml").write_text(manifest)
    return folder


def run(folder: Path, trials: int, *options: object, repeats: int = 3) -> Measure:
    command = GATEWRIGHT, "run", "a", "e", *options
    return measure(folder, *command, repeats=repeats, says=f"{trials} passed")


def once(folder: Path, *arguments: str, exit_code: int = 0) -> Measure:
    return measure(folder, GATEWRIGHT, *arguments, repeats=1, exit_code=exit_code, keeps_runs=True)


class GatedProject(NamedTuple):
    """A large project whose baseline is committed."""

    folder: Path
    # A fresh clone of it, which has no stored runs.
    clone: Path
    cases: int
    baseline_update: Measure


def gated_project(folder: Path, cases: int, rules: str) -> GatedProject:
    project(folder, cases, "adapter: python\nentrypoint: agent:echo", QUESTION)
    (folder / "agent.py").write_text(SOUND_AGENT)
    with (folder / "gatewright.yaml").open("a") as file:
        file.write(f"---\nkind: Gate\nid: g\ntarget: a\neval: e\n{rules}\n")
    git = "git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"
    measure(folder, *git, "init", "-b", "main", repeats=1)
    baseline_update = once(folder, "baseline", "update")
    clone = folder.with_name(f"{folder.name}-clone")
    for command in (["add", "."], ["commit", "-m", "Baseline"], ["clone", "-q", ".", clone]):
        measure(folder, *git, *command, repeats=1, keeps_runs=True)
    return GatedProject(folder, clone, cases, baseline_update)


def green_then_red(made: GatedProject) -> dict[str, Measure]:
    """Measure a gate that passes, and then one that fails in a case."""
    folder = made.folder
    found = {"`baseline update`": made.baseline_update}
    found["green `gate`"] = once(folder, "gate")
    found["green `report`"] = once(folder, "report")
    (folder / "agent.py").write_text(BROKEN_AGENT)
    found["red `gate`"] = once(folder, *PULL_REQUEST_GATE, exit_code=3)
    found["red `report`"] = once(folder, "report")
    return found


def all_red(made: GatedProject) -> dict[str, Measure]:
    """Measure the worst: the base has another eval, and a re-run carries over every trial."""
    folder = made.clone
    (folder / "agent.py").write_text(REFUSING_AGENT)
    with (folder / "cases.jsonl").open("a") as file:
        file.write(case_line(made.cases, QUESTION))
    return {
        "all red `gate`": once(folder, *PULL_REQUEST_GATE, exit_code=3),
        "all red `gate`, again": once(folder, *PULL_REQUEST_GATE, exit_code=3),
        "all red `report`": once(folder, "report"),
    }


def gate_and_report(folder: Path, cases: int, rules: str) -> dict[str, Measure]:
    """Measure each command by itself, so that none slows another."""
    made = gated_project(folder, cases, rules)
    return green_then_red(made) | all_red(made)


@contextmanager
def echoing_model() -> Iterator[str]:
    """Serve a model that takes 50 ms, and give its base URL."""
    command = sys.executable, HERE / "provider.py", "0.05"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{server.stdout.readline().strip()}/v1"
        finally:
            server.kill()


@dataclass
class Bench:
    scratch: Path
    with_inspect: bool
    most_cases: int
    figures: list[list[str]] = field(default_factory=list)
    targets: list[list[str]] = field(default_factory=list)

    def record(self, work: str, ours: Measure, *others: Measure | None) -> None:
        cells = [str(each or "") for each in (ours, *others)]
        self.figures.append([work, *cells, *[""] * (4 - len(cells))])

    def target(self, what: str, found: float, most: float) -> None:
        self.targets.append([what, f"{found:.2f}", f"{most:.3g}", "yes" if found <= most else "NO"])

    def rival(self, folder: Path, name: str, passes: int, *url: str, repeats: int = 1) -> Measure:
        command = sys.executable, HERE / "rivals" / name, "cases.jsonl", *url
        return measure(folder, *command, repeats=repeats, says=f"{passes} passed")

    def inspect(self, folder: Path, passes: int, *url: str) -> Measure | None:
        return self.rival(folder, "with_inspect.py", passes, *url) if self.with_inspect else None

    def start_up(self) -> None:
        folder = self.scratch / "small"
        folder.mkdir()
        for command in ("init", "compile"):
            subprocess.run([GATEWRIGHT, command], cwd=folder, check=True, capture_output=True)
        floor, rival, inspect = (
            measure(folder, sys.executable, "-c", code, repeats=7)
            for code in ("pass", "import pydantic_evals", "import inspect_ai")
        )
        shown = measure(folder, GATEWRIGHT, "--help", repeats=7)
        self.record("`--help`, or import", shown, floor, rival, inspect)
        self.target("`--help` / import of pydantic-evals", shown.seconds / rival.seconds, 1 / 5)
        # Named in the manifest, so that there is no warning about this machine's copy.
        manifest = folder / "gatewright.yaml"
        lines = manifest.read_text().splitlines()
        source = "  gatewright: git+https://example.invalid/gatewright"
        manifest.write_text("\n".join(source if "  gatewright:" in x else x for x in lines))
        subprocess.run([GATEWRIGHT, "compile"], cwd=folder, check=True, capture_output=True)
        for command in ("validate", "compile --check"):
            ours = measure(folder, GATEWRIGHT, *command.split(), repeats=7)
            self.record(f"`{command}`, small project", ours)
            self.target(f"`{command}` / that import", ours.seconds / rival.seconds, 1 / 2)

        folder = project(self.scratch / "many", 5, "adapter: python\nentrypoint: agent:echo")
        with (folder / "gatewright.yaml").open("a") as file:
            file.write("---\nkind: Project\ninclude: ['m*.yaml']\n")
        cases = "".join(f"- input: q{n}\n  expected: a\n" for n in range(5))
        kinds = [
            "kind: Agent\nid: a{0}\nadapter: python\nentrypoint: agent:echo\ntools: [a, b]\n",
            "kind: Eval\nid: e{0}\ncases:\n" + cases,
            "kind: Gate\nid: g{0}\ntarget: a{0}\neval: e{0}\n",
        ]
        for number in range(1000):
            (folder / f"m{number}.yaml").write_text(kinds[number % 3].format(number // 3))
        ours = measure(folder, GATEWRIGHT, "validate", says="333 gates")
        self.record("`validate`, 1,000 manifest files", ours)
        # The import took 1.4 s where 2 s was set as the aim.
        self.target("1,000 manifests / that import", ours.seconds / rival.seconds, 2 / 1.4)

    def echo(self) -> None:
        folder = project(self.scratch / "echo", 10_000, "adapter: python\nentrypoint: agent:echo")
        # By turns, since the machine's own speed drifts.
        turns = [
            (run(folder, 10_000, repeats=1), self.rival(folder, RIVAL, 10_000)) for _ in range(5)
        ]
        ours, best = map(min, zip(*turns, strict=True))
        others = (
            self.rival(folder, "floor.py", 10_000, repeats=3),
            best,
            self.inspect(folder, 10_000),
        )
        self.record("10,000 cases of an echo function", ours, *others)
        self.target("10,000 trials / pydantic-evals", ours.seconds / others[1].seconds, 1 / 4)
        self.target("10,000 trials, MB", ours.megabytes, 130)
        more = run(folder, 100_000, "--trials", 10, repeats=1)
        self.record("100,000 trials of those cases", more)
        self.target("100,000 trials / 10,000", more.seconds / ours.seconds, 10)

    def large_outputs(self) -> None:
        folder = project(self.scratch / "large", 2000, "adapter: python\nentrypoint: agent:large")
        few, many = (run(folder, count, "--limit", count, repeats=1) for count in (200, 2000))
        self.record("200 outputs of 1 MB", few)
        self.record("2,000 outputs of 1 MB", many)
        self.target("2,000 large outputs / 200, time", many.seconds / few.seconds, 11)
        self.target("2,000 large outputs / 200, memory", many.megabytes / few.megabytes, 1.25)

    def many_cases(self) -> None:
        cases = f"{self.most_cases:,} cases"
        for kind, rules in GATE_RULES.items():
            few = gate_and_report(self.scratch / f"{kind}-few", self.most_cases // 10, rules)
            many = gate_and_report(self.scratch / f"{kind}-many", self.most_cases, rules)
            for work, ours in many.items():
                label = f"{kind}, {work}"
                self.record(f"{cases}, {label}", ours)
                self.target(f"{cases}, {label}, MB", ours.megabytes, 400)
                ratio = ours.seconds / few[work].seconds
                self.target(f"{cases} / a tenth of them, {label}", ratio, 11)

    def provider(self) -> None:
        with echoing_model() as url:
            agent = f"adapter: provider\nmodel: {{name: echo, base_url: '{url}'}}"
            folder = project(self.scratch / "provider", 2000, agent)
            ours = run(folder, 2000, "--concurrency", 64)
            others = (
                self.rival(folder, "floor.py", 2000, url, repeats=3),
                self.rival(folder, RIVAL, 2000, url),
                self.inspect(folder, 2000, url),
            )
        self.record("2,000 calls of 50 ms, 64 at once", ours, *others)
        self.target("2,000 calls / floor", ours.seconds / others[0].seconds, 1.5)

    def gateway(self) -> None:
        with echoing_model() as url:
            agent = "adapter: python\nentrypoint: own_client:answer\ntimeout_seconds: 900"
            folder = project(
                self.scratch / "gateway", 0, f"{agent}\nenv: {{OPENAI_BASE_URL: '{url}'}}"
            )
            shutil.copy(HERE / "own_client.py", folder)
            (folder / "cases.jsonl").write_text(json.dumps({"input": url, "expected": "timed"}))
            runs = self.scratch / "gateway-runs"
            run(folder, 1, "--runs-dir", runs, repeats=1)
        (trials,) = runs.glob("*/trials.jsonl")
        times = json.loads(trials.read_text())["answer"]["structured_output"]
        for work, label, most in (
            ("stream", "first chunk of a stream", 1.1),
            ("sdk", "2,000 calls by the `openai` SDK", 1.5),
            ("bare", "2,000 calls by bare aiohttp", 1.5),
        ):
            ours, direct = times[work]["gateway"], times[work]["direct"]
            self.figures.append(
                [f"Own client, {label}", f"{ours:.3g} s", f"{direct:.3g} s", "", ""]
            )
            self.target(f"Own client, {label} / direct", ours / direct, most)


def main() -> int:
    parts = "start_up", "echo", "provider", "gateway", "large_outputs", "many_cases"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="run just this part")
    parser.add_argument("--without-inspect", action="store_true", help="it takes minutes")
    parser.add_argument("--cases", type=int, default=100_000, help="for many_cases; 1,000 or more")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), not arguments.without_inspect, arguments.cases)
        for part in arguments.only or parts:
            getattr(bench, part)()
    header = ["Work", "Gatewright", "Floor", "pydantic-evals", "Inspect"]
    print_table(f"Python {sys.version.split()[0]}, {os.cpu_count()} cores", header, bench.figures)
    print_table("Targets", ["Figure", "Measured", "At most", "Met"], bench.targets)
    return any(row[-1] != "yes" for row in bench.targets)


if __name__ == "__main__":
    sys.exit(main())
