"""The live tier: measure the variants on tasks, and write `benchmark.json`."""

from collections.abc import Sequence
from pathlib import Path

from gatewright.commands.run_options import RunOptions
from gatewright.compiler.repository.files import make_ignored_folder, write_output
from gatewright.features.variants.benchmark import LiveTier, live_tier
from gatewright.features.variants.captured import read_captured
from gatewright.features.variants.family import Variant, VariantFamily
from gatewright.features.variants.running import LiveOptions, run_variants
from gatewright.features.variants.tasks import TaskIndex

_BENCHMARK_FILE = "benchmark.json"


def measure_variants(
    family: VariantFamily, variants: Sequence[Variant], options: LiveOptions
) -> LiveTier:
    """Run the variants or read their captured runs, and compare them with the original."""
    # A task file with a missing or repeated id is refused before anything is run.
    tasks = TaskIndex.read(options.task_file.absolute())
    if not options.names_variants:
        variants = [
            variant for variant in variants if _exists(family, variant, options.captured_runs)
        ]

    if options.captured_runs:
        folder = options.captured_runs.absolute()
        return live_tier({variant: read_captured(folder / variant, tasks) for variant in variants})
    with RunOptions(mode="live", resume=options.resume).settings() as settings:
        runs = run_variants(family, variants, options, settings)
    return live_tier(runs.measurements, runs.program)


def write_benchmark(
    tier: LiveTier, file: Path | None, report_file: Path | None, project_root: Path
) -> Path:
    """Write the benchmark to `file`, or beside the report, or in `.gatewright`. Return where."""
    if file is None and report_file:
        file = report_file.parent / _BENCHMARK_FILE
    elif file is None:
        file = project_root / ".gatewright" / _BENCHMARK_FILE
        make_ignored_folder(file.parent)
    write_output(file, tier.benchmark_json(), mark=b"run_summary")
    return file.absolute()


def _exists(family: VariantFamily, variant: Variant, captured_runs: Path | None) -> bool:
    """Return whether the variant has a file, or a folder of captured runs."""
    if family.file_of(variant).is_file():
        return True
    return captured_runs is not None and (captured_runs / variant).is_dir()
