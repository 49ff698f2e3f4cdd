"""The search for the files where an entry point's or a command's code starts. None is run."""

import os
import re
from pathlib import Path

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.ignored import ignored_files
from gatewright.compiler.repository.modules import (
    defined_names,
    import_roots,
    module_files,
    parse_module,
)
from gatewright.compiler.repository.paths import InstalledEntryPoint, Paths
from gatewright.spec.diagnostics import Code, closest
from gatewright.spec.workspaces import PROJECT

_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")
# A longer word of a command is taken for text, and not for a path.
_MAX_PATH_LENGTH = 200
# A path behind `{project}` in a longer text. The first group shows that a shell writes to it.
_PROJECT_PATH = re.compile(
    r"""(>\s*["']?)?(?<![${])\{project\}["']?/([^\s"'`;:,|&<>(){}$]{1,200})"""
)
_FROM_FIRST_GLOB = re.compile(r"[^/]*[*?\[].*")


def entrypoint_files(entrypoint: str, place: Place, paths: Paths) -> list[Path]:
    """Return the file of `module:name` after those of its packages, if it is in the project."""
    module, _, attribute = entrypoint.partition(":")
    packages, file = module_files(module, import_roots(paths.folder))
    if file is None:
        _note_module_outside(entrypoint, place, paths)
        return []
    if paths.inside(file.relative_to(paths.folder).as_posix(), place) is None:
        return []
    _check_defined(module, attribute.partition(".")[0], file, place, paths.problems)
    return [*packages, file]


def command_files(command: list[str], place: Place, paths: Paths) -> list[Path]:
    """Return the files of the project that a command's words name, also as `-m module`."""
    files = []
    for index, word in enumerate(command):
        is_program = index == 0
        if "\0" in word or (is_program and not word):
            paths.problems.error(Code.BAD_VALUE, place / index, "this is no word", "remove it")
        elif not is_program and command[index - 1] == "-m":
            files += _run_module_files(word, paths.folder)
        else:
            files += _files_in_word(word, index, place / index, paths)
    return list(dict.fromkeys(files))


def project_files(text: str, place: Place, paths: Paths) -> list[Path]:
    """Return the files that a text names through `{project}`, but for logs and what git ignores."""
    names = [name for name in project_paths(text, paths.folder) if not name.endswith(".log")]
    names = [name for name in names if os.path.isfile(paths.folder / name)]
    if not names:
        return []
    ignored = ignored_files((paths.folder / name for name in names), paths.repository)
    files = [paths.inside(name, place) for name in names if paths.folder / name not in ignored]
    return [file for file in files if file]


def is_script(name: str) -> bool:
    """Return whether a word is named like the source of a program."""
    return name.endswith(_SCRIPT_SUFFIXES)


def project_paths(text: str, root: Path) -> list[str]:
    """Return the paths that a word, a variable or a line for a shell reads through `{project}`.

    A glob stands for the folder that it starts in.
    """
    _, is_named, rest = text.partition(f"{PROJECT}/")
    if not is_named:
        return []
    # A path that is the whole rest of the text may hold any character.
    if " " in rest and rest.isprintable() and os.path.exists(root / rest):
        return [rest]
    written = [path for is_output, path in _PROJECT_PATH.findall(text) if not is_output]
    names = [os.path.normpath(_FROM_FIRST_GLOB.sub("", path)) for path in written]
    return [name for name in names if name.isprintable() and not os.path.isabs(name)]


def likely_slip(entrypoint: str, folder: Path) -> str | None:
    """Return a hint if the entry point's module looks like a misspelt file of the project."""
    module, _, attribute = entrypoint.partition(":")
    if module.endswith(".py"):
        return f"leave out `.py`: `{module.removesuffix('.py')}:{attribute}`"
    wanted = folder / module.replace(".", "/")
    near = closest(wanted.name, (sibling.stem for sibling in wanted.parent.glob("*.py")))
    if near:
        return f"did you mean `{module.removesuffix(wanted.name)}{near}:{attribute}`?"
    return None


def _note_module_outside(entrypoint: str, place: Place, paths: Paths) -> None:
    """Leave a module to be looked for in its environment, or report one that cannot be there."""
    module = entrypoint.partition(":")[0]
    top_level = module.partition(".")[0]
    names_of_files = (top_level, f"{top_level}.py")
    is_the_projects = any((paths.folder / name).exists() for name in names_of_files)
    if is_the_projects or top_level == "__main__":
        create = f"create {module.replace('.', '/')}.py in the project root"
        hint = likely_slip(entrypoint, paths.folder) or create
        paths.problems.error(Code.MISSING_FILE, place, f"there is no module `{module}`", hint)
    else:
        paths.installed.append(InstalledEntryPoint(entrypoint, place, paths.folder))


def _check_defined(module: str, name: str, file: Path, place: Place, problems: Problems) -> None:
    """Report a name that the module surely lacks, as far as its source shows."""
    tree = parse_module(file)
    names = defined_names(tree) if tree else None
    if names is None or name in names:
        return
    near = closest(name, names)
    hint = f"did you mean `{near}`?" if near else f"add `def {name}(input):` to {file.name}"
    message = f"module `{module}` does not define `{name}`"
    problems.error(Code.DANGLING_REFERENCE, place, message, hint)


def _run_module_files(module: str, folder: Path) -> list[Path]:
    """Return the files that `python -m module` starts with."""
    if not all(part.isidentifier() for part in module.split(".")):
        return []
    files = []
    for name in (module, f"{module}.__main__"):
        packages, file = module_files(name, import_roots(folder))
        if file:
            files += [*packages, file]
    return files


def _files_in_word(word: str, position: int, place: Place, paths: Paths) -> list[Path]:
    if "{workspace}" in word and PROJECT not in word:
        return []
    written = word.removeprefix(f"{PROJECT}/")
    is_data = written != word and position > 0 and not is_script(written)
    if is_data or PROJECT in written:
        return project_files(word, place, paths)
    file = _named_file(written, position, place, paths)
    return [file] if file else []


def _named_file(word: str, position: int, place: Place, paths: Paths) -> Path | None:
    """Return the file of the project that one word of a command names, if it does."""
    if len(word) > _MAX_PATH_LENGTH or not word.isprintable() or word.startswith("-"):
        return None
    # A script that is the program, or its first argument, has to exist.
    if position <= 1 and word.endswith(_SCRIPT_SUFFIXES) and " " not in word:
        return paths.existing(word, place)
    path = paths.folder / word
    if Path(word).is_absolute() or not path.is_file():
        return None
    # A program such as .venv/bin/python is a link to the outside, and not the agent's code.
    if position == 0 and path.is_symlink():
        return None
    return paths.inside(word, place)
