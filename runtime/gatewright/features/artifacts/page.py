"""One HTML file for a check, a gate, a run or a comparison.

The page holds its data as JSON, and its script puts that into the document as text only. The
records in the modules named `page…` are what `templates/report/script` reads. A TypedDict reaches
it as an object, and a NamedTuple as a list.
"""

import base64
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypedDict

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.files import write_output
from gatewright.features.artifacts.page_blocks import PageBlock, page_blocks
from gatewright.features.artifacts.page_gates import PageGate, entry_of_result, entry_of_run
from gatewright.features.gating.report import unrun_blocks
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.gates.verdict import GateResult, Verdicts
from gatewright.output.blocks import Block, Line, state
from gatewright.output.hiding import hidden_json
from gatewright.runtime.records.long_json import COMPACT
from gatewright.runtime.records.runs import RUN_FILE, read_run
from gatewright.spec.diagnostics import BadInput, counted, listed
from gatewright.spec.resources import TEMPLATES

# Every page holds this, so that a later one may replace it.
_PAGE_MARK = b"<title>Gatewright report</title>"

# The files that the others build on come first, and the script that starts the page comes last.
_PLACES = {"base.css": -1, "dom.js": -1, "main.js": 1}
_MOST_GATES_NAMED = 20


class _PageHead(TypedDict):
    """The page's data, but for its `gates`."""

    title: str
    # If it is empty and there is one entry, the page shows the subject of that.
    subject: str
    verdict: str | None
    # The gates that were skipped, and the inspections.
    notes: list[PageBlock]


class Page(NamedTuple):
    """What a page is made of. Its entries are read one at a time, since each may be large."""

    head: _PageHead
    entries: Sequence[Callable[[], PageGate]]
    # For `--json`: the id of the first entry's run, and the verdict if gates gave one.
    run: str | None
    gate_verdict: str | None


def page_of_run(stored: StoredRun) -> Page:
    """Return the page of one gate, run or comparison."""
    entry = entry_of_run(stored)
    head = _PageHead(title=entry["title"], subject="", verdict=entry["verdict"], notes=[])
    return Page(head, [lambda: entry], stored.run.id, entry["verdict"] if stored.result else None)


def page_of_check(
    plan: Plan, runs_dir: Path, verdicts: Verdicts, warnings: Sequence[Block] = ()
) -> Page:
    """Return the page of a whole check, whose gates' runs are in `runs_dir`."""
    results = verdicts.gates_worst_first
    is_one_gate = len(results) == 1 and not (verdicts.skipped or verdicts.inspections)
    head = _PageHead(
        title=f"Gate {results[0].id}" if is_one_gate else "Eval gates",
        subject="" if is_one_gate else _describe_gates(verdicts),
        verdict=verdicts.verdict,
        notes=page_blocks([*warnings, *_left_out_blocks(plan, verdicts), *unrun_blocks(verdicts)]),
    )
    entries = [partial(_entry_of_gate, plan, runs_dir, result) for result in results]
    return Page(head, entries, results[0].run if results else None, verdicts.verdict)


def write_page(file: Path, page: Page) -> None:
    """Write an HTML file that needs no other, and allows only its own script."""
    write_output(file, render_page(page), _PAGE_MARK)


def render_page(page: Page) -> Iterator[bytes]:
    """Yield the pieces of the HTML file."""
    folder = TEMPLATES / "report"
    head, _, tail = (folder / "page.html").read_text("utf-8").partition("{DATA}")
    style = _joined(folder.glob("style/*.css"))
    script = '"use strict";\n' + _joined(folder.glob("script/*.js"))
    parts = {
        "STYLE": style,
        "STYLE_HASH": _policy_hash(style),
        "SCRIPT": script,
        "SCRIPT_HASH": _policy_hash(script),
    }
    yield head.format(**parts).encode()
    for piece in _data_pieces(page):
        # With no `<`, nothing in the data can end its element.
        yield hidden_json(piece).replace("<", "\\u003c").encode()
    yield tail.format(**parts).encode()


def _data_pieces(page: Page) -> Iterator[str]:
    yield COMPACT.encode(page.head).removesuffix("}")
    yield ',"gates":['
    for index, read_entry in enumerate(page.entries):
        if index:
            yield ","
        yield from COMPACT.pieces(read_entry())
    yield "]}"


def _joined(files: Iterable[Path]) -> str:
    """Return the scripts or the styles as one text, in the order of their places and names."""
    ordered = sorted(files, key=lambda file: (_PLACES.get(file.name, 0), file.name))
    return "\n".join(file.read_text("utf-8") for file in ordered)


def _policy_hash(text: str) -> str:
    """Return the hash by which a content security policy allows an inline style or script."""
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _entry_of_gate(plan: Plan, runs_dir: Path, result: GateResult) -> PageGate:
    """Return a gate with its trials. One whose run is lost still shows its verdict."""
    if result.run is None:
        return entry_of_result(result)
    # The name may come from another job, and must not lead out of the folder.
    folder = runs_dir / Path(result.run).name
    try:
        stored = StoredRun(plan, runs_dir, folder, read_run(folder / RUN_FILE))
        if stored.result and stored.result.verdict == result.verdict:
            return entry_of_run(stored)
    except (BadInput, OSError):
        pass
    entry = entry_of_result(result)
    warning = f": its run {folder.name} is missing or damaged, so no trial can be shown"
    entry["reasons"] += page_blocks([Line(state("warning"), warning)])
    return entry


def _describe_gates(verdicts: Verdicts) -> str:
    if not verdicts.gates:
        return "none had to run"
    passed = sum(result.verdict == "pass" for result in verdicts.gates)
    return f"{passed:,} of {counted(len(verdicts.gates), 'gate')} passed"


def _left_out_blocks(plan: Plan, verdicts: Verdicts) -> Iterator[Block]:
    """Name the project's other gates, so that a check of some is not taken for one of all."""
    checked = {preflight.id for preflight in verdicts.preflights}
    left_out = [gate_id for gate_id in plan.gates if gate_id not in checked]
    if left_out:
        yield Line(f"Not part of this check: {listed(left_out, _MOST_GATES_NAMED)}")
