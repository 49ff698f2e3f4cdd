"""Read from an agent's code how it sets itself up: its `.env`, its default URLs, its client.

The gateway's variables are set before the agent starts, so they hide what it would have found.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Target
from gatewright.compiler.plan.installs import NODE_SCRIPT_RUNNERS
from gatewright.compiler.repository.modules import local_modules
from gatewright.compiler.repository.paths import ENV_TEMPLATE_SUFFIXES
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.workspaces import from_project_root

_LOADS_A_FILE = lazy_regex(r"dotenv|env_file|loadEnvFile")
_FILE_IN_CODE = lazy_regex(r"""["']((?:[\w.-]+/)*[\w-]*\.env(?:\.[\w-]+)*)["']""")
_FILE_IN_COMMAND = lazy_regex(r"--env-file(?:-if-exists)?[= ]([\w./-]+)")
# As in `getenv("X_URL", "https://…")`, `getenv("X_URL") or "…"` or `env.X_URL ?? "…"`.
_DEFAULT_URL = lazy_regex(
    r"""\b([A-Z_]+_(?:URL|BASE|ENDPOINT))["']?[\])]?\s*(?:,(?:\s*default=)?|or|\?\?=?|\|\|=?)"""
    r"""\s*(?:["'](https?://[^"'\s{}$]+)["']|(\w+))"""
)
_URL_CONSTANT = lazy_regex(r"""\b(\w+)(?:\s*:\s*\w+)?\s*=\s*["'](https?://[^"'\s{}$]+)["']""")
_COMMENT_LINE = lazy_regex(r"(?m)^[ \t]*(#|//).*")
_AZURE_CLIENT = lazy_regex(r"Azure(Chat)?OpenAI|azure_openai")
_RELATIVE_IMPORT = lazy_regex(r"""(?:from|import|require)\s*\(?\s*["'](\.\.?/[^"'\n]+)["']""")
_SCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx")
# A larger file is a bundle or a program, not code that somebody wrote.
_LARGEST_SOURCE_BYTES = 2**20


@dataclass(frozen=True)
class OwnSettings:
    """What an agent's code shows of how it sets itself up."""

    # The files of variables that it may load, the likeliest first.
    env_files: tuple[Path, ...]
    # Those of them between which its code chooses in a way that cannot be read.
    rival_files: tuple[Path, ...]
    # The URL that it falls back on where a variable is unset, by the variable's name.
    default_urls: dict[str, str]
    names_an_azure_client: bool
    # Whether any of its code could be read, as that behind `npm start` cannot.
    has_sources: bool


def read_own_settings(target: Target, root: Path) -> OwnSettings:
    """Search the target's code, without running it, for how it sets itself up."""
    sources = read_sources(target, root)
    loaders = {file: text for file, text in sources.items() if _LOADS_A_FILE.search(text)}
    in_command = _existing(_named_in_command(target, root))
    in_code = _existing(_named_in_code(loaders, root))
    nearest = _nearest_env_files([*loaders, *target.entry_files], sources, root)
    has_rivals = in_code and not in_command
    return OwnSettings(
        env_files=_existing(in_command + in_code + nearest),
        rival_files=_existing(in_code + nearest[:1]) if has_rivals else (),
        default_urls=_default_urls("\n".join(sources.values())) | _urls_in_settings(target),
        names_an_azure_client=any(map(_AZURE_CLIENT.search, sources.values())),
        has_sources=any(sources.values()),
    )


def variables_in_settings(target: Target) -> dict[str, str]:
    """Return the variables that the project's settings give Claude Code."""
    for furnishing in target.furnishings:
        if furnishing.place == ".claude/settings.json":
            from gatewright.compiler.definitions.furnishing.settings import read_settings

            env = read_settings(furnishing.file).get("env")
            if isinstance(env, dict):
                return {name: value for name, value in env.items() if isinstance(value, str)}
    return {}


def _urls_in_settings(target: Target) -> dict[str, str]:
    variables = variables_in_settings(target)
    return {name: url for name, url in variables.items() if name.endswith("_BASE_URL")}


def _nearest_env_files(
    callers: Iterable[Path], sources: Iterable[Path], root: Path
) -> tuple[Path, ...]:
    """Return the `.env` files that a loader would find by itself, the likeliest first."""
    # python-dotenv looks upwards from the code that calls it, and Node in the working folder.
    folders = [file.parent for file in callers if file.suffix == ".py"]
    folders.append(root)
    folders.extend(file.parent for file in sources)
    files = (_nearest_env_file(folder) for folder in dict.fromkeys(folders))
    return _existing(file for file in files if file)


def _default_urls(code: str) -> dict[str, str]:
    """Return the first URL that the code falls back on for each variable."""
    defaults = _DEFAULT_URL.findall(code)
    if not defaults:
        return {}
    constants = dict(_URL_CONSTANT.findall(code))
    urls: dict[str, str] = {}
    for variable, literal, constant in defaults:
        url = literal or constants.get(constant)
        if url:
            urls.setdefault(variable, url)
    return urls


def read_sources(target: Target, root: Path, more: Iterable[Path] = ()) -> dict[Path, str]:
    """Return the text of the agent's entry files, and of the project's modules that they import."""
    sources: dict[Path, str] = {}
    entry_files = [*target.entry_files, *more]
    pending = [*entry_files, *local_modules(entry_files, root, root)]
    for file in pending:
        if file not in sources:
            sources[file] = _COMMENT_LINE.sub("", _text_of(file))
            if file.suffix in _SCRIPT_SUFFIXES:
                pending += _imported_scripts(file, sources[file])
    return sources


def _imported_scripts(file: Path, text: str) -> Iterator[Path]:
    """Return the files that a script imports by a relative path, which may lack its true suffix."""
    for name in _RELATIVE_IMPORT.findall(text):
        named = (file.parent / name).resolve()
        stem = named.with_suffix("") if named.suffix in _SCRIPT_SUFFIXES else named
        for start in (stem, named / "index"):
            candidates = (Path(f"{start}{suffix}") for suffix in _SCRIPT_SUFFIXES)
            yield from filter(Path.is_file, candidates)


def _named_in_command(target: Target, root: Path) -> list[Path]:
    command = target.settings.command or [""]
    commands = [from_project_root(" ".join(command))]
    if command[0] in NODE_SCRIPT_RUNNERS:
        commands.append(_text_of(root / "package.json"))
    files: list[Path] = []
    for text in commands:
        # Of several on a command line, the last wins.
        files.extend(root / name for name in reversed(_FILE_IN_COMMAND.findall(text)))
    return files


def _named_in_code(loaders: dict[Path, str], root: Path) -> Iterator[Path]:
    for file, text in loaders.items():
        for name in _FILE_IN_CODE.findall(text):
            places = (folder / name for folder in (root, file.parent, file.parent.parent))
            yield from _existing(places)[:1]


def _existing(files: Iterable[Path]) -> tuple[Path, ...]:
    """Return each of these files once, unless it is missing or only a template."""
    real_ones = (file for file in files if not file.name.endswith(ENV_TEMPLATE_SUFFIXES))
    return tuple(dict.fromkeys(filter(Path.is_file, real_ones)))


def _nearest_env_file(start: Path) -> Path | None:
    """Return the `.env` in this folder, or in the nearest above it within its repository."""
    for folder in (start, *start.parents):
        if (folder / ".env").is_file():
            return folder / ".env"
        if (folder / ".git").exists():
            break
    return None


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.stat().st_size <= _LARGEST_SOURCE_BYTES:
            return file.read_text("utf-8", errors="replace")
    return ""
