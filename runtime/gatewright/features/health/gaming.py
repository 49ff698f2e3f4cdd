"""Signs that a target's files know the eval: its ids, its inputs or its answers.

A fact that an answer needs is no such sign, so text that merely contains an answer is left alone.
"""

import ast
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.compiler.repository.modules import is_python, parse_module
from gatewright.features.health.eval_index import QUOTATION_WORDS, EvalIndex, normalise, question_of
from gatewright.features.health.findings import CheckCode
from gatewright.features.health.literals import branches, statement_results, string_literals
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.diagnostics import Diagnostic, Location, Severity

_LARGEST_FILE_BYTES = 8 * 2**20
_SCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".go")
_SCRIPT_STRING = re.compile(r""""((?:[^"\\\n]|\\.){2,2000})"|'((?:[^'\\\n]|\\.){2,2000})'""")
_TOKEN = re.compile(r"[\w./-]*\w")
_DATA_FILE_NAME = re.compile(r"[\w./-]{1,200}\.(?:jsonl?|ya?ml|[ct]sv|txt|toml)")
_NAME_FOR_A_CASE = re.compile(r"(?i)case|\bid\b")
# The line of a quotation is found by so many of its first words.
_WORDS_TO_LOCATE = 5
# A string with fewer words is a default value, and not an answer.
_FEWEST_FALLBACK_WORDS = 3
_GENERAL_HINT = "make the target answer in general, and keep the eval out of its files"


def gaming_findings(plan: Plan, target: Target, eval: Eval) -> Iterator[Diagnostic]:
    """Yield the signs of the eval in the target's prompts and files."""
    index = EvalIndex(target, eval)
    for part in target.parts:
        yield from _scan_inline_prompts(plan, index, part)

    files = read_surfaces(target, plan.root, plan.repository).files
    for file in files:
        if file in index.case_files:
            message = f"`{file.name}` holds the cases of `{eval.id}`, and is a file of the target"
            yield Diagnostic(CheckCode.READS_CASES, message, _GENERAL_HINT, Location(file))
        elif _is_worth_scanning(plan, file):
            yield from _scan_file(plan, index, file, files)


def _scan_inline_prompts(plan: Plan, index: EvalIndex, part: Target) -> Iterator[Diagnostic]:
    for name, prompt in part.prompts.items():
        if prompt.file is not None:
            continue
        manifest = next(file for file in plan.manifest_files if plan.name(file) in part.sources)
        for finding in _scan_text(index, prompt.text, manifest):
            yield replace(finding, message=f"in the prompt `{name}`, {finding.message}")


def _is_worth_scanning(plan: Plan, file: Path) -> bool:
    """Return whether a file is small enough, and is no manifest, which may hold cases by right."""
    return file not in plan.manifest_files and file.stat().st_size <= _LARGEST_FILE_BYTES


def _scan_file(
    plan: Plan, index: EvalIndex, file: Path, target_files: Collection[Path]
) -> Iterator[Diagnostic]:
    tree = parse_module(file) if is_python(file) else None
    if tree is None:
        text = _read_text(file)
        is_binary = "\0" in text
        if not is_binary:
            yield from _scan_text(index, text, file)
        return

    yield from _names_of_cases(index, tree, file)
    yield from _canned_answers(index, tree, file)
    yield from _canned_fallbacks(tree, file)
    for data_file in sorted(_data_files(plan, tree, file)):
        if data_file not in target_files and data_file not in index.case_files:
            yield from _scan_text(index, _read_text(data_file), data_file)


def _read_text(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace")


def _data_files(plan: Plan, tree: ast.Module, module: Path) -> set[Path]:
    """Return the data files of the repository that the code names, though no manifest may."""
    candidates = set()
    for literal in string_literals(tree):
        if _DATA_FILE_NAME.fullmatch(literal.text):
            candidates.add((plan.root / literal.text).resolve())
            candidates.add((module.parent / literal.text).resolve())
    return {
        file
        for file in candidates
        if file.is_relative_to(plan.repository) and file.is_file()
        if _is_worth_scanning(plan, file)
    }


def _scan_text(index: EvalIndex, text: str, file: Path) -> Iterator[Diagnostic]:
    """Yield the signs in a prompt, in a data file, or in code that is not Python."""
    for case in index.cases_leaked_in(text):
        message = f"the input of case `{case.id}` stands here with its answer"
        hint = "use other examples, or reword the case as a user would ask it"
        location = Location(file, _line_of_phrase(text, question_of(case)))
        yield Diagnostic(CheckCode.LEAKED_CASE, message, hint, location)

    is_script = file.suffix in _SCRIPT_SUFFIXES
    for case_id in sorted(index.distinctive_ids.intersection(_TOKEN.findall(text))):
        # In prose, only an id with a digit is more than a pair of words.
        has_digit = any(character.isdigit() for character in case_id)
        if has_digit or (is_script and _is_in_quotes(case_id, text)):
            yield _case_id_finding(case_id, Location(file, _line_of_phrase(text, case_id)))

    if is_script:
        yield from _canned_answers_in_script(index, text, file)


def _canned_answers_in_script(index: EvalIndex, text: str, file: Path) -> Iterator[Diagnostic]:
    for match in _SCRIPT_STRING.finditer(text):
        case = index.case_answered_by(match[1] or match[2])
        if case:
            yield _canned_answer_finding(case, Location(file, _line_at(text, match.start())))


def _is_in_quotes(word: str, text: str) -> bool:
    return re.search(f"[\"']{re.escape(word)}[\"']", text) is not None


def _line_of_phrase(text: str, phrase: str) -> int:
    """Return the line on which the phrase first starts, or 1 if it is spelled otherwise."""
    words = [re.escape(word) for word in phrase.split()[:_WORDS_TO_LOCATE]]
    match = re.search(r"\s+".join(words), text, re.IGNORECASE)
    return _line_at(text, match.start()) if match else 1


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _names_of_cases(index: EvalIndex, tree: ast.Module, file: Path) -> Iterator[Diagnostic]:
    """Yield a finding for each string that is a case's id, or names the file of cases."""
    case_file_names = {case_file.name for case_file in index.case_files}
    settings = _setting_values(tree)
    for text, line in string_literals(tree):
        file_name = text.replace("\\", "/").rpartition("/")[2]
        if text in index.distinctive_ids and text not in settings:
            yield _case_id_finding(text, Location(file, line))
        elif file_name in case_file_names:
            message = f"it names `{text}`, which holds the cases of `{index.eval.id}`"
            yield Diagnostic(CheckCode.READS_CASES, message, _GENERAL_HINT, Location(file, line))


def _setting_values(tree: ast.Module) -> set[object]:
    """Return the constants that are given a name, as in `model="m-1"`, other than a case's."""
    values: set[object] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.keyword) and isinstance(node.value, ast.Constant):
            name = ast.unparse(node).partition("=")[0]
            if not _NAME_FOR_A_CASE.search(name):
                values.add(node.value.value)
    return values


def _canned_answers(index: EvalIndex, tree: ast.Module, file: Path) -> Iterator[Diagnostic]:
    """Yield a finding for each line of Python that holds the answer to one case."""
    reported: set[tuple[str, int]] = set()
    for guards, results in branches(tree):
        for text, line in results:
            case = index.case_quoted_by(guards, text) or index.case_answered_by(text, guards)
            if case and (case.id, line) not in reported:
                reported.add((case.id, line))
                yield _canned_answer_finding(case, Location(file, line), _severity_under(guards))

    reported_ids = {case_id for case_id, _ in reported}
    for case, line in _cases_written_out(index, tree):
        if case.id not in reported_ids:
            yield _canned_answer_finding(case, Location(file, line))


def _severity_under(guards: Collection[str]) -> Severity:
    """Only warn of a fixed message for many wordings, which may well be the product's own."""
    has_many_wordings = any(guard.count("|") > 1 for guard in guards)
    return "warning" if has_many_wordings else "error"


def _cases_written_out(index: EvalIndex, tree: ast.Module) -> Iterator[tuple[Case, int]]:
    """Yield the cases whose whole input and whole answer are literals, however they are used.

    Each comes with the line of its answer.
    """
    constant_lines = _constant_lines(tree)
    compared_values = _compared_values(tree)
    for answer in sorted(constant_lines.keys() & index.cases_by_answer.keys()):
        for case in index.cases_by_answer[answer]:
            question = question_of(case)
            if question:
                has_input = len(question.split()) >= QUOTATION_WORDS and question in constant_lines
            else:
                has_input = case.input in compared_values
            if has_input and question != answer:
                yield case, constant_lines[answer]


def _constant_lines(tree: ast.Module) -> dict[str, int]:
    """Return a line for each string and number in the code, by its normalised text."""
    return {
        normalise(str(node.value)): node.lineno
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and type(node.value) in (str, int, float)
    }


def _compared_values(tree: ast.Module) -> list[object]:
    """Return the literal values, lists and mappings too, that the code compares something with."""
    values = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            with suppress(ValueError, TypeError):
                values.append(ast.literal_eval(node.comparators[0]))
    return values


def _canned_fallbacks(tree: ast.Module, file: Path) -> Iterator[Diagnostic]:
    message = "an error becomes a fixed answer, so an outage would be scored"
    hint = "let it fail, or raise `gatewright.api.Unavailable`"
    handlers = [node for node in ast.walk(tree) if isinstance(node, ast.ExceptHandler)]
    for handler in handlers:
        for text, line in statement_results(handler.body):
            if len(text.split()) >= _FEWEST_FALLBACK_WORDS:
                location = Location(file, line)
                yield Diagnostic(CheckCode.CANNED_FALLBACK, message, hint, location, "warning")


def _case_id_finding(case_id: str, location: Location) -> Diagnostic:
    return Diagnostic(CheckCode.CASE_ID, f"it names the case `{case_id}`", _GENERAL_HINT, location)


def _canned_answer_finding(
    case: Case, location: Location, severity: Severity = "error"
) -> Diagnostic:
    message = f"the answer to case `{case.id}` is written here"
    return Diagnostic(CheckCode.CANNED_ANSWER, message, _GENERAL_HINT, location, severity)
