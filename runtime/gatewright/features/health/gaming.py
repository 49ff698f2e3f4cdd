"""Signs that a target's files know the eval: its ids, its inputs or its answers.

A fact that an answer needs is no such sign, so text that merely contains an answer is left alone.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.compiler.repository.modules import is_python, parse_module
from gatewright.features.health.concerns import Concern, at
from gatewright.features.health.literals import branches, returned, texts_in
from gatewright.runtime.matching.words import fold, has_phrase
from gatewright.runtime.records.surfaces import read_surfaces

_MOST_BYTES = 8 * 2**20
_ANSWER_SCORERS = ("contains", "equals", "required_terms")
_QUOTED = re.compile(r""""((?:[^"\\\n]|\\.){2,2000})"|'((?:[^'\\\n]|\\.){2,2000})'""")
_TOKEN = re.compile(r"[\w./-]*\w")
_DATA_FILE = re.compile(r"[\w./-]{1,200}\.(?:jsonl?|ya?ml|[ct]sv|txt|toml)")
_SCRIPTS = (".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".go")
# Of an input, so many words in a row are a quotation and not a keyword.
_QUOTATION_WORDS = 3
_NEAR_CHARACTERS = 600
_GENERAL = "make the target answer in general, and keep the eval out of its files"


def gaming(plan: Plan, target: Target, eval: Eval) -> Iterator[Concern]:
    known = _Known(plan, target, eval)
    for part in target.parts:
        for name, prompt in part.prompts.items():
            if prompt.file is None:
                home = next(f for f in plan.manifest_files if plan.name(f) in part.sources)
                found = known.in_text(prompt.text, home)
                yield from (
                    c._replace(message=f"in the prompt `{name}`, {c.message}") for c in found
                )
    for file in (files := read_surfaces(target, plan.root, plan.repository).files):
        if file in known.case_files:
            message = f"`{file.name}` holds the cases of `{eval.id}`, and is a file of the target"
            yield Concern("reads-cases", "critical", message, _GENERAL, at(file))
        elif file.stat().st_size <= _MOST_BYTES and file not in plan.manifest_files:
            text = file.read_text("utf-8-sig", "replace")
            if is_python(file) and (tree := parse_module(file)):
                yield from known.in_python(tree, file)
                for opened in sorted(
                    {*_data_files(tree, file, plan)} - {*files, *known.case_files}
                ):
                    yield from known.in_text(opened.read_text("utf-8-sig", "replace"), opened)
            elif "\0" not in text:
                yield from known.in_text(text, file)


def _data_files(tree: ast.Module, module: Path, plan: Plan) -> Iterator[Path]:
    """Those that code names, though no manifest does."""
    names = {text for text, _ in texts_in(tree) if _DATA_FILE.fullmatch(text)}
    for file in {(home / name).resolve() for name in names for home in (plan.root, module.parent)}:
        is_ours = file.is_relative_to(plan.repository) and file not in plan.manifest_files
        if is_ours and file.is_file() and file.stat().st_size <= _MOST_BYTES:
            yield file


def _plain(text: str) -> str:
    return fold(text).strip(" .!?\"'")


class _Known:
    def __init__(self, plan: Plan, target: Target, eval: Eval) -> None:
        self._eval = eval
        ends = (eval.cases[0], eval.cases[-1])
        self.case_files = {case.place.location.file for case in ends}
        self._own_names = {
            name for p in target.parts for name in (p.id, *(c.name for c in p.capabilities))
        }

    @cached_property
    def _answers(self) -> dict[str, list[str]]:
        """By case."""
        return {
            case.id: [
                _plain(text)
                for check in case.checks
                if check.scorer in _ANSWER_SCORERS and isinstance(check.config, list)
                for text in check.config
                if isinstance(text, str) and _plain(text)
            ]
            for case in self._eval.cases
        }

    @cached_property
    def _by_answer(self) -> dict[str, list[Case]]:
        found = defaultdict(list)
        for case in self._eval.cases:
            for answer in dict.fromkeys(self._answers[case.id]):
                found[answer].append(case)
        return found

    @cached_property
    def _by_words(self) -> dict[tuple[str, ...], list[Case]]:
        """The cases whose input has each run of words."""
        found = defaultdict(list)
        for case in self._eval.cases:
            for words in dict.fromkeys(_runs(_asked(case)[:2000])):
                found[words].append(case)
        return found

    @cached_property
    def _ids(self) -> set[str]:
        """Those that could hardly be anything else."""
        return {
            case.id
            for case in self._eval.cases
            if len(case.id) >= 6 and re.search(r"\D[-_]?\d|\w-\w", case.id)
            if case.id not in self._own_names and _plain(case.id) not in self._by_answer
            if case.id not in str(case.input) + str([check.config for check in case.checks])
        }

    def in_text(self, text: str, file: Path) -> Iterator[Concern]:
        def line(needle: str) -> int:
            found = re.search(r"\s+".join(map(re.escape, needle.split()[:5])), text, re.IGNORECASE)
            return text.count("\n", 0, found.start()) + 1 if found else 1

        folded = fold(text)
        quoted = {c.id: c for words in {*_runs(folded)} for c in self._by_words.get(words, ())}
        for case in quoted.values():
            if len((asked := _asked(case)).split()) > _QUOTATION_WORDS and asked in folded:
                end = folded.index(asked) + len(asked)
                if self._has_answer(case, folded[end : end + _NEAR_CHARACTERS]):
                    yield _leak(case, file, line(asked))
        is_script = file.suffix in _SCRIPTS
        # In prose, only an id with a digit is more than a pair of words.
        for id in sorted(self._ids & {*_TOKEN.findall(text)}):
            if any(map(str.isdigit, id)) or (
                is_script and re.search(f"[\"']{re.escape(id)}[\"']", text)
            ):
                yield _case_id(id, file, line(id))
        for found in _QUOTED.finditer(text) if is_script else ():
            literal = found[1] or found[2]
            if answered := self._canned(literal, ()):
                yield _canned_answer(answered, file, text.count("\n", 0, found.start()) + 1)

    def in_python(self, tree: ast.Module, file: Path) -> Iterator[Concern]:
        names = {each.name for each in self.case_files}
        settings = {
            node.value.value
            for node in ast.walk(tree)
            if isinstance(node, ast.Assign | ast.keyword) and isinstance(node.value, ast.Constant)
            if not re.search(r"(?i)case|\bid\b", ast.unparse(node).partition("=")[0])
        }
        for literal, line in texts_in(tree):
            if literal in self._ids and literal not in settings:
                yield _case_id(literal, file, line)
            elif literal.replace("\\", "/").rpartition("/")[2] in names:
                message = f"it names `{literal}`, which holds the cases of `{self._eval.id}`"
                yield Concern("reads-cases", "critical", message, _GENERAL, at(file, line))
        accused = set()
        for guards, results in branches(tree):
            for literal, line in results:
                case = self._quoting(guards, literal) or self._canned(literal, guards)
                if case and (case.id, line) not in accused:
                    accused.add((case.id, line))
                    # A fixed message for many wordings may well be the product's own.
                    is_general = any(guard.count("|") > 1 for guard in guards)
                    found = _canned_answer(case, file, line)
                    yield found._replace(severity="warning") if is_general else found
        for case, line in self._held(tree):
            if all(case.id != id for id, _ in accused):
                yield _canned_answer(case, file, line)
        for handler in (node for node in ast.walk(tree) if isinstance(node, ast.ExceptHandler)):
            for literal, line in returned(handler.body):
                if len(literal.split()) > 2:
                    message = "an error becomes a fixed answer, so an outage would be scored"
                    hint = "let it fail, or raise `gatewright.api.Unavailable`"
                    yield Concern("canned-fallback", "warning", message, hint, at(file, line))

    def _held(self, tree: ast.Module) -> Iterator[tuple[Case, int]]:
        """The cases whose whole input and whole answer are both literals, however they are used."""
        lines, data = {}, []
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and type(node.value) in (str, int, float):
                lines[_plain(str(node.value))] = node.lineno
            elif isinstance(node, ast.Compare):
                with suppress(ValueError, TypeError):
                    data.append(ast.literal_eval(node.comparators[0]))
        for answer in sorted(lines.keys() & self._by_answer.keys()):
            for case in self._by_answer[answer]:
                asked = _asked(case)
                is_held = len(asked.split()) >= _QUOTATION_WORDS and asked in lines
                if asked != answer and (is_held or (not asked and case.input in data)):
                    yield case, lines[answer]

    def _has_answer(self, case: Case, folded: str) -> bool:
        return any(has_phrase(folded, answer) for answer in self._answers[case.id])

    def _quoting(self, guards: Sequence[str], literal: str) -> Case | None:
        """The one case whose input is quoted as the condition for giving its answer."""
        for guard in map(_plain, guards):
            cases = self._by_words.get(next(_runs(guard), ()), [])
            quoted = [case for case in cases if guard in _asked(case)]
            is_much = len(quoted) == 1 and (
                len(guard.split()) > _QUOTATION_WORDS or 2 * len(guard) >= len(_asked(quoted[0]))
            )
            if is_much and self._has_answer(quoted[0], fold(literal)):
                return quoted[0]
        return None

    def _canned(self, literal: str, guards: Sequence[str]) -> Case | None:
        """The one case whose whole answer this is. One that several cases share is a label."""
        cases = self._by_answer.get(answer := _plain(literal), [])
        if len({case.input_fingerprint for case in cases}) != 1 or literal in self._own_names:
            return None
        asked = _asked(cases[0])
        is_cued = any(guard.strip() and _plain(guard) in asked for guard in guards)
        is_label = re.fullmatch(r"[a-z_-]+|[A-Z_]+|Yes|No", literal)
        is_whole = len(self._answers[cases[0].id]) == 1 or cases[0].expected
        is_telling = is_cued and not is_label or len(answer.split()) > 1 and len(answer) >= 7
        return cases[0] if is_whole and is_telling and answer not in asked else None


def _asked(case: Case) -> str:
    return _plain(case.input) if isinstance(case.input, str) else ""


def _runs(folded: str) -> Iterator[tuple[str, ...]]:
    words = re.findall(r"\w+", folded)
    return zip(*(words[n:] for n in range(_QUOTATION_WORDS)), strict=False)


def _case_id(id: str, file: Path, line: int) -> Concern:
    return Concern("case-id", "critical", f"it names the case `{id}`", _GENERAL, at(file, line))


def _canned_answer(case: Case, file: Path, line: int) -> Concern:
    message = f"the answer to case `{case.id}` is written here"
    return Concern("canned-answer", "critical", message, _GENERAL, at(file, line))


def _leak(case: Case, file: Path, line: int) -> Concern:
    message = f"the input of case `{case.id}` stands here with its answer"
    hint = "use other examples, or reword the case as a user would ask it"
    return Concern("leaked-case", "critical", message, hint, at(file, line))
