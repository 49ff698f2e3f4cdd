"""Find the files that an agent may take secrets from, and read the secrets in them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.repository.paths import ENVIRONMENT_SIGNS
from gatewright.runtime.records.redaction.parts import secrets_in_document, whole_and_parts
from gatewright.runtime.records.redaction.secret import Secret
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.secrets import may_hold_a_secret

_LARGEST_BYTES = 2**16
_LONGEST_BARE_SECRET = 2**14
# The search of a project is bounded, since every run makes it. Nearer files come first.
_DEEPEST = 4
_MOST_FOLDERS = 400
_MOST_ENTRIES = 300
_SKIPPED_FOLDERS = lazy_regex(
    r"node_modules|site-packages|__pycache__|recordings|baselines|\.(git|gatewright|nox|tox|.*cache)"
)
# A folder with one of these is a virtual environment or a stored run.
_SIGNS_OF_OTHER_FILES = (*ENVIRONMENT_SIGNS, "trials.jsonl")
_ENV_FILE = lazy_regex(
    r"(?i)\.env(rc)?([._-].*)?|.*\.env|env\.(?!py|[cm]?[jt]s|d\.ts)\w+|\.dev\.vars"
)
_TEMPLATE = lazy_regex(r"(?i)[._-](example|sample|template|dist)\b")
_DOCUMENT_SUFFIXES = (".json", ".toml", ".yaml", ".yml")
_SETTINGS_SUFFIXES = (".ini", ".cfg", ".conf", ".properties")
_CODE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh")
_BARE_SUFFIXES = ("", ".txt", ".key", ".pem", ".secret", ".token")
_NAMED_FOR_SECRETS = lazy_regex(
    r"(?i)(?:^|[._-])(?:secrets?|credentials?|creds|token|password|passwd|(?:api)?keys?|id_rsa"
    r"|id_ed25519|netrc|pgpass|npmrc|pypirc)(?:$|[._-])"
)
_NAMED_FOR_SETTINGS = lazy_regex(r"(?i)settings|conf|local|private|constants|env|auth")
_SURELY_FOR_SECRETS = lazy_regex(
    r"(?i)\.?(?:[\w-]*[_-])?(?:secrets?|credentials?|creds|netrc|pgpass)"
)
_MENTIONS_A_SECRET = lazy_regex(r"(?i)key|token|secret|pass|pwd|cred|auth|dsn|pat\b|webhook|://")
_SETTING_LINE = lazy_regex(r"(?m)^[ \t]*(?:export )?(?:\S{0,99}:)?([\w.-]+)[ \t]*=[ \t]*([^=\s].*)")
# As in `PASSWORD = "…"`, `PASSWORD: str = "…"` or `{"password": "…"}`.
_LITERAL_IN_CODE = lazy_regex(
    r"""\b(\w{1,64})["']?\]?(?:: ?\w{1,16})? ?[:=] ?(?:"([^"\n]{1,4096})"|'([^'\n]{1,4096})')"""
)
_NETRC_PASSWORD = lazy_regex(r"\bpassword\s+(\S+)")
_PGPASS_PASSWORD = lazy_regex(r"(?m)^(?:[^:\n#]*:){4}(.+)")
# Outside a file that is named for secrets, these are the names of ordinary fields.
_ORDINARY_FIELDS = ("key", "keys", "tokens")


def may_hold_variables(file: Path) -> bool:
    """Return whether a file is named as files of variables are, and is no template of one.

    This takes in doubtful names, such as `env.sh`, since a miss here would leak a secret.
    """
    is_document = file.suffix in _DOCUMENT_SUFFIXES
    return bool(_ENV_FILE.fullmatch(file.name)) and not (is_document or _TEMPLATE.search(file.name))


def is_surely_for_secrets(file: Path) -> bool:
    """Return whether a file's name says that it holds secrets, even if git does not ignore it."""
    return bool(_SURELY_FOR_SECRETS.fullmatch(file.stem)) and file.suffix not in _CODE_SUFFIXES


def likely_files(root: Path) -> list[Path]:
    """Return the files of variables in and above a project, and its files of settings or keys."""
    files = [file for file in _files_in(root) if _is_likely(file)]
    is_in_repository = not (root / ".git").exists()
    for folder in root.parents:
        # python-dotenv looks for `.env` all the way up.
        files += _entries(folder, only_env_files=True) if is_in_repository else [folder / ".env"]
        is_in_repository = is_in_repository and not os.path.exists(folder / ".git")
    return [file for file in files if os.path.isfile(file)]


def secrets_in_file(file: Path, variable: str | None = None) -> list[Secret]:
    """Return the secrets in a file of settings, or the one that is all of a file.

    `variable` points to the file, and is named for a secret.
    """
    text = _text_of(file)
    is_for_secrets = bool(variable) or _is_named_for_secrets(file)
    if not (is_for_secrets or _MENTIONS_A_SECRET.search(text)):
        return []
    document = _document(file, text)
    if document:
        return [
            secret
            for secret in secrets_in_document(document)
            if is_for_secrets or secret.variable not in _ORDINARY_FIELDS
        ]
    is_bare = variable or (is_for_secrets and file.suffix in _BARE_SUFFIXES)
    if not is_bare or not _may_be_one_secret(text):
        return []
    name = variable or re.sub(r"\W+", "_", file.stem).strip("_").upper()
    return whole_and_parts(name, text, is_declared=False)


def _is_likely(file: Path) -> bool:
    if _TEMPLATE.search(file.name):
        return False
    if may_hold_variables(file) or file.suffix in (*_DOCUMENT_SUFFIXES, *_SETTINGS_SUFFIXES):
        return True
    if file.suffix in _CODE_SUFFIXES:
        return bool(_NAMED_FOR_SETTINGS.search(file.stem)) or _is_named_for_secrets(file)
    return file.suffix in _BARE_SUFFIXES and _is_named_for_secrets(file)


def _is_named_for_secrets(file: Path) -> bool:
    if file.suffix == ".pem" or may_hold_a_secret(file.stem, "value"):
        return True
    return any(map(_NAMED_FOR_SECRETS.search, (file.name, file.parent.name)))


def _may_be_one_secret(text: str) -> bool:
    """Return whether a text could be a key or a password, and is no prose or certificate."""
    if len(text) > _LONGEST_BARE_SECRET:
        return False
    if "-----BEGIN" in text:
        return "PRIVATE" in text or not re.search("CERTIFICATE|PUBLIC", text)
    lines = text.strip().splitlines()
    return len(lines) == 1 or all(len(line.split()) <= 1 for line in lines)


def _files_in(root: Path) -> Iterator[Path]:
    folders = [root]
    for folder in folders:
        entries = _entries(folder)
        if folder != root and any(entry.name in _SIGNS_OF_OTHER_FILES for entry in entries):
            continue
        may_descend = len(folder.parts) - len(root.parts) < _DEEPEST
        for entry in entries:
            if not os.path.isdir(entry):
                yield entry
            elif may_descend and len(folders) < _MOST_FOLDERS and not _is_skipped(entry):
                folders.append(entry)


def _is_skipped(folder: Path) -> bool:
    return bool(_SKIPPED_FOLDERS.fullmatch(folder.name)) or os.path.islink(folder)


def _entries(folder: Path, only_env_files: bool = False) -> list[Path]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    env_names = [name for name in names if "env" in name and may_hold_variables(Path(name))]
    others = [] if only_env_files else names[:_MOST_ENTRIES]
    return [folder / name for name in dict.fromkeys(env_names + others)]


def _text_of(file: Path) -> str:
    """Return the text of a small file. Any other has none that could be a secret."""
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= _LARGEST_BYTES:
            return file.read_text("utf-8-sig")
    return ""


def _document(file: Path, text: str) -> object:
    """Return the settings in a file, or nothing if it has none."""
    if file.name.endswith(("netrc", "pgpass")):
        pattern = _NETRC_PASSWORD if file.name.endswith("netrc") else _PGPASS_PASSWORD
        return {"password": pattern.findall(text)}
    if file.suffix in _CODE_SUFFIXES:
        return [{name: double or single} for name, double, single in _LITERAL_IN_CODE.findall(text)]
    parsed = _parsed(file, text)
    if isinstance(parsed, dict | list):
        return parsed
    if "-----BEGIN" in text or (file.suffix in _BARE_SUFFIXES and _is_one_value(text)):
        return None
    return [{name: value.strip().strip("\"'")} for name, value in _SETTING_LINE.findall(text)]


def _is_one_value(text: str) -> bool:
    """Return whether a text is a password that happens to hold an `=`, and no setting."""
    name, _, value = text.strip().partition("=")
    return "\n" not in text.strip() and not may_hold_a_secret(name.strip(), value)


def _parsed(file: Path, text: str) -> object:
    with suppress(ValueError, RecursionError):
        if file.suffix == ".toml":
            import tomllib

            return tomllib.loads(text)
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text, strict=False)
    if file.suffix in (".yaml", ".yml") or text.startswith("apiVersion:"):
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        with suppress(YAMLError, ValueError, TypeError, RecursionError):
            return list(YAML(typ="base").load_all(text))
    return None
