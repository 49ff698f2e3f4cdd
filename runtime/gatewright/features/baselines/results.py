"""The results of the `baseline` commands."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gatewright.commands.result import CommandResult, Exit
from gatewright.features.baselines.report import (
    accepted_removal_blocks,
    baseline_diff_blocks,
    baselines_report,
)
from gatewright.features.gating.saving import reporting_even_on_error, write_document
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.refreshing.diff import BaselineDiff, BaselineDiffs
from gatewright.output.blocks import Block
from gatewright.runtime.records.base import Record


class BaselineListing(Record):
    """The outcome of `gatewright baseline show`."""

    baselines: list[Baseline]
    # The ids of the gates that have none.
    missing: list[str]


def publish_diffs(
    diffs: Sequence[BaselineDiff],
    removal_files: Mapping[str, Path] | None = None,
    results: Path | None = None,
) -> CommandResult:
    """Write the diffs to `results` if that is given, and return the command's result.

    `removal_files` holds, by gate id, each file that was written to accept a gate's removal.
    """
    removal_files = removal_files or {}
    document = BaselineDiffs(baselines=list(diffs), removed=list(removal_files))
    is_unknown = any(diff.unknown for diff in diffs)
    result = CommandResult(
        blocks=_diffs_report(diffs, removal_files),
        document=document,
        exit_code=Exit.UNKNOWN if is_unknown else Exit.DONE,
    )
    if results:
        with reporting_even_on_error(result):
            write_document(results, document)
    return result


def listing_result(baselines: Mapping[str, Baseline | None]) -> CommandResult:
    """Return the result of `baseline show`, given the baseline of each gate by its id."""
    listing = BaselineListing(
        baselines=[baseline for baseline in baselines.values() if baseline],
        missing=[gate_id for gate_id, baseline in baselines.items() if baseline is None],
    )
    return CommandResult(
        blocks=baselines_report(baselines),
        document=listing,
        exit_code=Exit.UNKNOWN if listing.missing else Exit.DONE,
    )


def _diffs_report(
    diffs: Sequence[BaselineDiff], removal_files: Mapping[str, Path]
) -> Iterator[Block]:
    for gate_id, file in removal_files.items():
        yield from accepted_removal_blocks(gate_id, file)
    for diff in diffs:
        yield from baseline_diff_blocks(diff)
