"""What secrets look like."""

import re

# Formats that issuers make recognisable on purpose.
TOKEN = re.compile(
    r"(?<![\w-])(?:"
    r"(?:sk|csk|xai|nvapi|glpat|xox[abprs])-(?=[\w-]*[0-9A-Z])[\w-]{20,}"
    r"|(?:gsk|hf|gh[pousr]|github_pat|sk_live|sk_test)_(?=\w*[0-9A-Z])\w{20,}"
    r"|AKIA[0-9A-Z]{16}|AIza[\w-]{30,}"
    r"|(?<=Bearer )(?=[\w.~+/-]*\d)[\w.~+/-]{16,})"
)
# How an MCP server's `url` and `headers` name a secret variable.
SECRET_REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# A password, a long user name that stands alone, or a key in the query.
_URL_SECRET = re.compile(
    r"(?i)://[^/\s:@]*:([^/\s@]+)@|https?://([^/\s:@]{16,})@"
    r"|[?&](?:api[_-]?key|key|(?:access_)?token|secret|password|sig)=([^&\s\"']+)"
)
# `name: value` or `name=value`, where the value is long enough to be a secret and is no variable.
_ASSIGNMENT = re.compile(r"(?<![\w-])([\w-]+)(?=[\"']?[:=] *[\"']?([^\s,{}\[\]\"'$]{4,}))")
_SECRET_NAME = re.compile(
    r"(?i)(?:^|[_-])(?:api_?key|(?:api|access|secret|private|auth)[_-]key|token|secret|password"
    r"|passwd|pass|authorization)$|password$"
)
# Tokens of a vocabulary, not of an account.
_MODEL_TOKEN = re.compile(r"(?i)(?:eos|bos|pad|unk|stop|sep|mask)_token$")


def names_a_secret(name: str) -> bool:
    """Return whether a key, flag or variable of this name would hold a secret."""
    return bool(_SECRET_NAME.search(name)) and not _MODEL_TOKEN.search(name)


def may_name_a_secret(name: str) -> bool:
    """Return whether a name may hold a secret, as `STRIPE_KEY` does and `SORT_KEY` seems to."""
    return names_a_secret(name) or (name.isupper() and name.endswith("_KEY"))


def assigned_secrets(line: str) -> list[str]:
    """Return the values in `name: value` and `name=value` whose names say they are secrets."""
    return [value for name, value in _ASSIGNMENT.findall(line) if names_a_secret(name)]


def secrets_in(text: str) -> list[str]:
    """Return the parts of `text` that are recognisably secrets."""
    secrets = TOKEN.findall(text)
    for match in _URL_SECRET.finditer(text):
        # A part that starts with `$` only names a variable.
        secrets += [part for part in match.groups() if part and not part.startswith("$")]
    return secrets
