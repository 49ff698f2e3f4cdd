"""Which files a program's text names, for where it cannot be seen what the program opens."""

import ast
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import Eval, Target
from gatewright.compiler.repository.modules import is_python, parse_module
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.spec.patterns import lazy_regex

_LARGEST_TEXT_BYTES = 2**20
_LONGEST_PATH = 250
_BULK_FILES = 2000
_COMMENT = lazy_regex(r"(?m)(?:^|[ \t])(?:#|//)(?:[ \t!].*)?$")
# What a shell, a template or a format string fills in.
_PLACEHOLDER = lazy_regex(r"\$\{[^{}\n]{0,80}\}|\$\([^()\n]{0,80}\)|\$\w+|#?\{\w{0,80}\}|%s")
_WORD = lazy_regex(r"[\w.*@+/-]+")
_SEARCHES_ITS_FOLDER = lazy_regex(
    r"""(?m)listdir\(\)|(?:listdir|walk|scandir|readdir\w{0,4})\(["']\.["']|parent\.iterdir"""
    r"|\b(?:grep|rg|find|ls)\b[^\n|;]{0,200} \./?(?:[ ;)]|$)|\b(?:cat|in) (?:\./)?\*(?:[ ;]|$)"
)
# Each has the written file, or the variable that holds its name, in its group.
_NAME = r"""["'`]?([\w./${}-]{1,250})"""
_WRITES_LAST_WORD = r"(?:mv|cp|ln|truncate|(?:sed|perl|ruby|yq) -\w{0,3}i[\w.]{0,8})[ \t]"
_ARGUMENTS = r"""(?:[^\n;&|"']|"[^\n"]{0,200}"|'[^\n']{0,200}'){1,200}"""
_WRITES = [
    lazy_regex(rf"(?<![=-])>[ \t]*{_NAME}"),
    lazy_regex(rf"\b(?:tee|sponge|touch|rm|mkdir|sqlite3|flock)[ \t]+(?:-\w+[ \t]+){{0,3}}{_NAME}"),
    lazy_regex(rf"(?:\bof=|[ \t](?:-o|--out\w{{0,3}}|--log[\w-]{{0,5}})[ =]){_NAME}"),
    lazy_regex(rf"(?m)\b{_WRITES_LAST_WORD}{_ARGUMENTS}[ \t]{_NAME}[\"']?[ \t]*(?:$|[;&|)])"),
    lazy_regex(rf"(?i)(?:(?:write|append|save|database)\w{{0,12}}|create|connect)\({_NAME}"),
    lazy_regex(r"(?i)(?:write|append|save)\w{0,12}\((?:new )?[\w.]{1,40}\(([^()\n]{1,200})\)"),
    lazy_regex(rf"""open\w{{0,4}}\({_NAME}["']?, ?(?:mode=)?["'](?:[wax]|r\+)"""),
    lazy_regex(rf"""(?<![\w./${{}}-]){_NAME}["']?\)?\.(?:write_|open\(["'][wa])"""),
]
_SHELL_FUNCTION = lazy_regex(r"\b(\w{1,80}) ?\(\)\s{0,9}\{([^\0]{1,1000}?)[;\s]\}")
_POSITIONAL = lazy_regex(r""""?\$\{?([1-9])\b""")
_QUOTED = lazy_regex(r"""["'`]([\w.*/-]{1,250})["'`]""")
_ASSIGNMENT = lazy_regex(r"\b(\w{1,80}) ?= ?([^\n;]{1,250})")


class FileReferences:
    """The names in a program's text, and in the text of the files that those lead to."""

    def __init__(
        self,
        tree: WorkingTree,
        sources: Iterable[str],
        texts: Iterable[str],
        files: Collection[str],
    ) -> None:
        """Read `texts`, the files `sources`, and whichever of `files` they name at any remove."""
        self._tree = tree
        self._files = files
        self._words: set[str] = set()
        self._globs: set[str] = set()
        self._written: set[str] = set()
        for text in texts:
            self._add_code(text)
        pending = set(sources)
        unread = set(files)
        while True:
            for name in pending:
                self._add_file(name)
            unread -= pending
            pending = {name for name in unread if self._leads_on(name)}
            if not pending:
                break

    def names(self, name: str) -> bool:
        """Return whether the text names the file, a folder above it, or a pattern that it fits."""
        *folders, file = name.split("/")
        if file in self._words or not self._words.isdisjoint(folders):
            return True
        # A name may be put together from parts, of which the last has the suffix.
        endings = (file[start:] for start in range(file.rfind(".") + 1))
        if kinds.is_document(file) and not self._words.isdisjoint(endings):
            return True
        stem = file.rpartition(".")[0]
        return stem in self._words or any(fnmatchcase(file, glob) for glob in self._globs)

    def spells_out(self, name: str) -> bool:
        """Return whether the text holds the file's own name."""
        return name.rpartition("/")[2] in self._words

    def writes(self, name: str) -> bool:
        """Return whether the text shows that the program writes the file, or into its folder."""
        return not self._written.isdisjoint(name.split("/"))

    def may_read(self, name: str) -> bool:
        """Return whether the program may read a file: any but those that are surely for others."""
        tree = self._tree
        if tree.is_excluded(name) or tree.is_declaration(name):
            return False
        if self.names(name):
            return True
        if name.startswith(self._bulk_folders):
            return False
        return not (name.startswith("../") or kinds.is_document(name) or kinds.is_log(name))

    def is_output(self, name: str) -> bool:
        """Return whether the file looks like one that the program, or Gatewright, has written."""
        return self.writes(name) or kinds.is_log(name) or kinds.is_report(self._tree.path(name))

    @cached_property
    def _bulk_folders(self) -> tuple[str, ...]:
        """Return the huge folders that git ignores, which hold builds, downloads or the like."""
        direct = Counter(name.rpartition("/")[0] for name in self._files)
        sizes: Counter[str] = Counter()
        for folder, count in direct.items():
            while folder:
                sizes[folder] += count
                folder = folder.rpartition("/")[0]
        huge = [folder for folder, size in sizes.items() if size > _BULK_FILES]
        return tuple(f"{folder}/" for folder in self._tree.ignored(huge))

    def _leads_on(self, name: str) -> bool:
        if self._tree.is_declaration(name) or name.endswith((".md", ".rst")) or kinds.is_log(name):
            return False
        if kinds.is_code(name):
            return self.names(name)
        return self.spells_out(name) and not self.writes(name)

    def _add_file(self, name: str) -> None:
        file = self._tree.path(name)
        text = text_of(file)
        if text and is_python(file):
            self._add_habits(text)
            for literal in _literals(file):
                self._add_data(literal)
        elif kinds.is_code(name) or text.startswith("#!") or file.name == "package.json":
            self._add_code(_COMMENT.sub("", text))
        elif not name.endswith((".md", ".rst")):
            for line in text.splitlines():
                self._add_data(line.strip())

    def _add_code(self, text: str) -> None:
        self._add_habits(text)
        # What stands within a substitution is code too, or a default value.
        within = " ".join(_PLACEHOLDER.findall(text)).replace(":-", " ")
        for word in [*_words_in(text), *_WORD.findall(within)]:
            self._add_word(word)

    def _add_data(self, text: str) -> None:
        """Add a value that is one word, or else those of its words that look like paths."""
        words = _words_in(text)
        for word in words:
            if len(words) == 1 or "/" in word or "." in word.rstrip("."):
                self._add_word(word)
        if len(text) <= _LONGEST_PATH and " " in text:
            self._words.add(text.rpartition("/")[2])

    def _add_word(self, word: str) -> None:
        parts = [part for part in word.split("/") if part.strip(".*")]
        plain = [part for part in parts if "*" not in part]
        if plain:
            self._words.add(plain[-1])
            # It may be a package and its module.
            package = plain[-1].partition(".")[0]
            if package:
                self._words.add(package)
        elif parts:
            self._globs.add(parts[-1])

    def _add_habits(self, text: str) -> None:
        """Note whether the code searches its whole folder, and which files it writes."""
        if _SEARCHES_ITS_FOLDER.search(text):
            self._globs.add("*")
        self._written.update(written_names(text))


def written_names(code: str) -> Iterator[str]:
    """Yield the last part of the path of each file or folder that some code seems to write."""
    values = dict(_ASSIGNMENT.findall(code))
    for target in [*_write_targets(code), *_written_arguments(code)]:
        value = _PLACEHOLDER.sub("*", values.get(target.strip("${}"), target))
        path = " ".join(_QUOTED.findall(value)) or value
        for word in _WORD.findall(path)[-1:]:
            plain = [part for part in word.split("/") if "*" not in part]
            yield from (part for part in plain[-1:] if part.strip("."))


def texts_of(target: Target, eval: Eval) -> list[str]:
    """Return the commands and variables that a target is given, and the paths in its inputs."""
    words = (word.rstrip(".") for case in eval.cases for word in _WORD.findall(str(case.input)))
    texts = [" ".join({word for word in words if "." in word and "*" not in word})]
    for part in target.parts:
        texts.append(" ".join(part.settings.command))
        texts += part.settings.env.values()
        texts += [os.getenv(name, "") for name in part.settings.required_env]
        texts += [" ".join(server.command or ()) for server in part.enabled("mcp")]
    return texts


def literal_files(tree: WorkingTree, code_files: Iterable[Path]) -> set[str]:
    """Return the data files that Python code spells out, which a native library may open unseen."""
    names: set[str] = set()
    for name in literal_paths(tree, code_files):
        if os.path.isdir(tree.path(name)):
            names.update(filter(kinds.is_data_store, tree.walk(name)))
        elif os.path.isfile(tree.path(name)):
            names.add(name)
    return names


def literal_paths(tree: WorkingTree, code_files: Iterable[Path]) -> set[str]:
    """Return the paths of data that the strings in Python code could be, be they there or not."""
    names: set[str] = set()
    for file in code_files:
        literals = set(_literals(file)) if file.suffix == ".py" else set()
        for literal in filter(_may_be_data, literals):
            names.update(tree.name(f"{folder}/{literal}") for folder in {tree.root, file.parent})
    inside = filter(tree.is_inside, names)
    return {name for name in inside if not (tree.is_excluded(name) or tree.is_declaration(name))}


def _write_targets(code: str) -> list[str]:
    return [target for pattern in _WRITES for target in pattern.findall(code)]


def _written_arguments(code: str) -> Iterator[str]:
    """Yield what is passed to a shell function, in a place that the function writes to."""
    for function, body in _SHELL_FUNCTION.findall(code):
        values = dict(_ASSIGNMENT.findall(body))
        for target in _write_targets(body):
            positional = _POSITIONAL.match(values.get(target.strip("${}"), target))
            if positional:
                earlier = rf"""(?:(?:"[^"\n]*"|[^\s"]+)[ \t]+){{{int(positional[1]) - 1}}}"""
                yield from re.findall(rf"\b{function}[ \t]+{earlier}{_NAME}", code)


def _may_be_data(text: str) -> bool:
    if len(text) > _LONGEST_PATH or not _WORD.fullmatch(text) or not text.strip("./"):
        return False
    is_for_others = kinds.is_log(text) or kinds.is_dependency_file(text) or kinds.is_env_file(text)
    return not (is_for_others or text.endswith((".md", ".rst", ".py")))


def _words_in(text: str) -> list[str]:
    return _WORD.findall(_PLACEHOLDER.sub("*", text))


def _literals(file: Path) -> Iterator[str]:
    """Yield the strings of a Python file, apart from docstrings and those that it compares."""
    module = parse_module(file)
    skipped: set[ast.AST] = set()
    for node in ast.walk(module) if module else ():
        if isinstance(node, ast.Expr):
            skipped.add(node.value)
        elif isinstance(node, ast.Compare):
            skipped.update([node.left, *node.comparators])
        elif isinstance(node, ast.JoinedStr):
            skipped.update(node.values)
            parts = (part.value if isinstance(part, ast.Constant) else "*" for part in node.values)
            yield "".join(map(str, parts))
        elif isinstance(node, ast.Constant) and node not in skipped:
            if isinstance(node.value, str):
                yield node.value
            elif isinstance(node.value, bytes):
                yield node.value.decode(errors="replace")


def text_of(file: Path) -> str:
    """Return the text of a file, or an empty one if it is large or cannot be read."""
    try:
        is_small = file.is_file() and file.stat().st_size <= _LARGEST_TEXT_BYTES
        return file.read_text("utf-8", errors="replace") if is_small else ""
    except OSError:
        return ""
