"""The `variants` command."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Json
from gatewright.commands.result import CommandResult, Exit
from gatewright.spec.diagnostics import suggest

if TYPE_CHECKING:
    from gatewright.features.variants.family import Variant, VariantFamily

_DEFAULT_TASK_FILE = Path("evals", "evals.json")
_DEFAULT_TURNS = (1, 10, 50, 100)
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
    program: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Run them in claude-code, codex or provider. By default, as the project's Agent.",
        ),
    ] = None,
    tasks: Annotated[
        Path | None, Option(metavar="FILE", help=f"By default, {_DEFAULT_TASK_FILE}.")
    ] = None,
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
) -> CommandResult:
    """Show what other architectures of an agent cost and buy."""
    from gatewright.compiler.repository.files import write_output
    from gatewright.compiler.tokens import token_counter
    from gatewright.features.skills.project import SkillsProject
    from gatewright.features.variants.conversion import write_variants
    from gatewright.features.variants.family import VariantFamily
    from gatewright.features.variants.paths import display_path
    from gatewright.features.variants.report import (
        VariantsDocument,
        markdown_report,
        terminal_report,
    )
    from gatewright.features.variants.static import static_tier
    from gatewright.output import markdown

    name = _one_agent(agent, original)
    if not live and any([tasks, runs_dir, benchmark, resume, trials > 1]):
        raise BadParameter("--tasks, --runs-dir, --benchmark, --trials and --resume need --live")
    if program and (runs_dir or not live):
        raise BadParameter("it needs --live, without --runs-dir", param_hint="--program")
    project = SkillsProject.load(Path.cwd())
    files = _named_files(all_in_one, one_for_all, plugin_omni)
    family = VariantFamily.find(project, name, files, skills_root or (), max_depth)
    chosen = _chosen_variants(variants)
    counter = token_counter(tokenizer or project.tokenizer)
    task_file = tasks or _default_task_file(family)
    _refuse_to_overwrite_inputs([report, benchmark], family, task_file)

    written = write_variants(family, chosen) if write else []
    static = static_tier(family, chosen, sorted(set(turns or _DEFAULT_TURNS)), counter)
    measured = None
    if live:
        # Imported late, since the static tier needs nothing of the runner.
        from gatewright.features.variants.live import measure_variants, write_benchmark
        from gatewright.features.variants.running import LiveOptions

        options = LiveOptions(
            task_file, runs_dir, program, trials, resume, names_variants=variants is not None
        )
        measured = measure_variants(family, chosen, options)
        written.append(write_benchmark(measured, benchmark, report, project.root))
    if report:
        text = markdown.render(markdown_report(family.original.name, static, measured))
        write_output(report, text.encode(), mark=b"tier1-static")
        written.append(report.absolute())

    document = VariantsDocument(
        original=display_path(family.original.file),
        variants=chosen,
        written=[display_path(file) for file in written],
        tier1=static,
        tier2=measured,
    )
    exit_code = Exit.UNKNOWN if measured and measured.unknown else Exit.DONE
    return CommandResult(terminal_report(family.original.name, document), document, exit_code)


def _one_agent(argument: str | None, option: str | None) -> str:
    """Return the agent that is named either by AGENT or by `--original`."""
    names = [name for name in (argument, option) if name]
    if len(names) != 1:
        raise BadParameter("name one agent", param_hint="AGENT")
    return names[0]


def _named_files(
    all_in_one: Path | None, one_for_all: Path | None, plugin_omni: Path | None
) -> "dict[Variant, Path]":
    files: Mapping[Variant, Path | None] = {
        "all-in-one": all_in_one,
        "one-for-all": one_for_all,
        "plugin-omni": plugin_omni,
    }
    return {variant: file for variant, file in files.items() if file}


def _chosen_variants(option: str | None) -> "list[Variant]":
    """Return the variants that `--variants` names, in their usual order."""
    from gatewright.features.variants.family import VARIANTS

    if option is None:
        return list(VARIANTS)
    # An option that holds no name is refused like a wrong name.
    names = option.casefold().replace(",", " ").replace("_", "-").split() or [option]
    for name in names:
        if name not in VARIANTS:
            message = f"`{name}` is no variant; {suggest(name, VARIANTS)}"
            raise BadParameter(message, param_hint="--variants")
    return [variant for variant in VARIANTS if variant in names]


def _default_task_file(family: "VariantFamily") -> Path:
    """Return the task file of the working folder, of the project, or of the original's plugin."""
    root = family.project.root
    inner_folders = [folder for folder in family.original.file.parents if root in folder.parents]
    files = [folder / _DEFAULT_TASK_FILE for folder in (Path(), root, *inner_folders)]
    return next((file for file in files if file.exists()), root / _DEFAULT_TASK_FILE)


def _refuse_to_overwrite_inputs(
    outputs: Iterable[Path | None], family: "VariantFamily", task_file: Path
) -> None:
    from gatewright.features.variants.family import VARIANTS

    inputs = [task_file]
    inputs.extend(family.file_of(variant) for variant in VARIANTS)
    inputs.extend(skill.file for skill in family.read_library().skills)
    for output in outputs:
        if output and any(output.resolve() == file.resolve() for file in inputs):
            message = "it would overwrite one of the inputs"
            raise BadParameter(message, param_hint="--report or --benchmark")
