"""The `variants` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Json
from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.commands.run_options import RunOptions
from gatewright.spec.diagnostics import suggest

if TYPE_CHECKING:
    from gatewright.features.variants.benchmark import LiveTier, Measured
    from gatewright.features.variants.subject import Subject, Variant

_TASKS = Path("evals", "evals.json")
_VariantFile = Annotated[
    Path | None,
    Option(metavar="FILE", exists=True, dir_okay=False, help="By default, beside the original."),
]


def variants(
    agent: Annotated[
        str | None,
        Argument(metavar="AGENT", help="A Markdown file, or an Agent that has a `definition`."),
    ] = None,
    original: Annotated[str | None, Option(metavar="FILE", help="The same as AGENT.")] = None,
    all_in_one: _VariantFile = None,
    one_for_all: _VariantFile = None,
    plugin_omni: _VariantFile = None,
    variants: Annotated[
        str | None, Option(metavar="NAMES", help="Parted by commas. By default, all four.")
    ] = None,
    write: Annotated[bool, Option("--write", help="Write the variants that have no file.")] = False,
    skills_root: Annotated[
        list[Path] | None, Option(metavar="FOLDER", help="Look for skills only here. Repeatable.")
    ] = None,
    max_depth: Annotated[
        int | None, Option(min=1, max=100, metavar="N", help="Follow calls this deep. Default: 3.")
    ] = None,
    turns: Annotated[
        list[int] | None,
        Option(min=1, max=10**9, metavar="N", help="Project the cost of N turns. Repeatable."),
    ] = None,
    tokenizer: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="Count with this tokenizer.json."),
    ] = None,
    live: Annotated[bool, Option("--live", help="Also measure each variant on the tasks.")] = False,
    tasks: Annotated[Path | None, Option(metavar="FILE", help=f"By default, {_TASKS}.")] = None,
    runs_dir: Annotated[
        Path | None,
        Option(
            metavar="FOLDER", exists=True, file_okay=False, help="Read captured runs from here."
        ),
    ] = None,
    trials: Annotated[int, Option(min=1, max=1000, metavar="N", help="Trials a task.")] = 1,
    resume: Annotated[bool, Option("--resume", help="Reuse the trials that still hold.")] = False,
    report: Annotated[
        Path | None,
        Option("--report", "--output", "-o", metavar="FILE", help="Write Markdown to FILE."),
    ] = None,
    benchmark: Annotated[
        Path | None, Option(metavar="FILE", help="By default, benchmark.json beside the report.")
    ] = None,
    json: Json = False,
) -> Exit:
    """Show what other architectures of an agent cost and buy."""
    from gatewright.compiler.repository.files import write_output
    from gatewright.compiler.tokens import token_counter
    from gatewright.features.skills.project import SkillsProject
    from gatewright.features.variants.conversion import write_variants
    from gatewright.features.variants.report import variant_lines, variant_report
    from gatewright.features.variants.static import shown, static_tier
    from gatewright.features.variants.subject import VARIANTS, Subject

    if not (name := agent or original) or (agent and original):
        raise BadParameter("name one agent", param_hint="AGENT")
    if not live and (tasks or runs_dir or benchmark or resume or trials > 1):
        raise BadParameter("--tasks, --runs-dir, --benchmark, --trials and --resume need --live")
    given = zip(VARIANTS[1:], (all_in_one, one_for_all, plugin_omni), strict=True)
    files = {variant: file for variant, file in given if file}
    subject = Subject.named(
        SkillsProject.load(Path.cwd()), name, files, skills_root or (), max_depth
    )
    chosen = [*VARIANTS] if variants is None else _chosen(variants)
    counter = token_counter(tokenizer or subject.workspace.tokenizer)

    tasks = tasks or (_TASKS if _TASKS.exists() else subject.workspace.root / _TASKS)
    inputs = [tasks, *map(subject.file, VARIANTS), *(s.file for s in subject.library().skills)]
    if any(each and each.resolve() in map(Path.resolve, inputs) for each in (report, benchmark)):
        raise BadParameter(
            "it would overwrite one of the inputs", param_hint="--report or --benchmark"
        )

    created = [*map(shown, write_variants(subject, chosen))] if write else []
    static = static_tier(subject, chosen, sorted({*(turns or (1, 10, 50, 100))}), counter)
    measured = None
    if live:
        options, is_named = RunOptions(mode="live", resume=resume), variants is not None
        measured = _live(subject, chosen, is_named, tasks, runs_dir, trials, options)
        created.append(shown(_write_benchmark(subject, measured, benchmark, report)))
    if report:
        text = variant_report(subject.original.name, static, measured)
        write_output(report, text.encode(), b"tier1-static")
        created.append(shown(report.absolute()))

    output.show(variant_lines(subject.original.name, static, measured))
    for file in created:
        output.say(f"wrote {file}")
    tiers = {"tier1": static, "tier2": measured}
    output.document(
        {"original": shown(subject.original.file), "variants": chosen, "written": created}
        | {key: tier and tier.model_dump(mode="json") for key, tier in tiers.items()}
    )
    return Exit.UNKNOWN if measured and measured.unknown else Exit.DONE


def _chosen(names: str) -> "list[Variant]":
    from gatewright.features.variants.subject import VARIANTS

    wanted = set(names.casefold().replace(",", " ").replace("_", "-").split()) or {names}
    for name in wanted - {*VARIANTS}:
        message = f"`{name}` is no variant; {suggest(name, VARIANTS)}"
        raise BadParameter(message, param_hint="--variants")
    return [variant for variant in VARIANTS if variant in wanted]


def _live(
    subject: "Subject",
    chosen: "list[Variant]",
    is_named: bool,
    task_file: Path,
    captured: Path | None,
    trials: int,
    options: RunOptions,
) -> "LiveTier":
    """A variant that was not asked for by name, and of which there is no trace, is left out."""
    from gatewright.features.variants.benchmark import live_tier
    from gatewright.features.variants.captured import Tasks, read_captured
    from gatewright.features.variants.running import run_variants

    tasks = Tasks(task_file.absolute())
    if not is_named:
        chosen = [
            v for v in chosen if subject.file(v).is_file() or (captured and (captured / v).is_dir())
        ]
    measured: dict[Variant, Measured]
    if captured:
        measured = {each: read_captured(captured.absolute() / each, tasks) for each in chosen}
    else:
        with options.settings() as settings:
            measured = run_variants(subject, chosen, task_file, trials, settings)
    return live_tier(measured)


def _write_benchmark(
    subject: "Subject", tier: "LiveTier", file: Path | None, report: Path | None
) -> Path:
    from gatewright.compiler.repository.files import make_ignored_folder, write_output

    folder = report.parent if report else subject.workspace.root / ".gatewright"
    if not (file or report):
        make_ignored_folder(folder)
    write_output(file := file or folder / "benchmark.json", tier.benchmark, b"run_summary")
    return file.absolute()
