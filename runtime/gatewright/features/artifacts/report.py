"""The terminal's reports of stored runs and of their trials."""

from collections.abc import Iterator, Sequence

from gatewright.features.artifacts.listing import ListedRun
from gatewright.features.artifacts.pruning import PruneResult
from gatewright.output import figures
from gatewright.output.blocks import Block, Line, Table
from gatewright.spec.diagnostics import counted

_MOST_RUNS = 50
_LAST_LOG_LINES = 10
_FACT_CHARACTERS = 2000
_KILOBYTE = 1_000
_MEGABYTE = 1_000_000


def listing_report(runs: Sequence[ListedRun]) -> Iterator[Block]:
    """Yield a table of the stored runs, or say that there are none."""
    if not runs:
        yield Line("No run is stored.")
    yield from _run_table_blocks(runs)


def prune_report(runs: Sequence[ListedRun], result: PruneResult) -> Iterator[Block]:
    """Yield a table of the runs that were pruned, and the room that this frees."""
    yield from _run_table_blocks(runs)
    action = "Would delete" if result.dry_run else "Deleted"
    deleted = counted(len(runs), "run")
    if result.environments:
        deleted += f" and {counted(len(result.environments), 'environment')}"
    yield Line(f"{action} {deleted}, {_size_text(result.bytes)}")


def _run_table_blocks(runs: Sequence[ListedRun]) -> Iterator[Block]:
    if runs:
        rows = [_run_cells(run) for run in runs[:_MOST_RUNS]]
        yield Table(["run", "for", "", "score", "size"], rows, indent=0)
    if len(runs) > _MOST_RUNS:
        yield Line(f"and {len(runs) - _MOST_RUNS:,} older; --json lists them all")


def _run_cells(run: ListedRun) -> list[str]:
    kind_of_purpose = run.purpose.partition(":")[0]
    score = figures.format_share(run.score)
    return [run.id, kind_of_purpose, _run_state(run), score, _size_text(run.bytes)]


def _run_state(run: ListedRun) -> str:
    if run.verdict:
        return run.verdict
    if not run.finished:
        return "unfinished"
    return "smoke" if run.smoke else ""


def _size_text(size: int) -> str:
    if size >= _MEGABYTE / 10:
        return f"{size / _MEGABYTE:,.1f} MB"
    return f"{size / _KILOBYTE:.0f} kB"
