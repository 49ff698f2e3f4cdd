"""What secrets look like."""

from gatewright.spec.patterns import lazy_regex

# Formats that issuers make recognisable on purpose.
TOKEN = lazy_regex(
    r"(?<![\w-])(?:"
    r"(?:sk|csk|xai|nvapi|glpat|xox[abprs])-(?=[\w-]*[0-9A-Z])[\w-]{20,}"
    r"|(?:gsk|hf|gh[pousr]|github_pat|sk_live|sk_test)_(?=\w*[0-9A-Z])\w{20,}"
    r"|AKIA[0-9A-Z]{16}|AIza[\w-]{30,}"
    r"|(?<=Bearer )(?=[\w.~+/-]*\d)[\w.~+/-]{16,})"
)
# How an MCP server's `url` and `headers` name a secret variable.
SECRET_REFERENCE = lazy_regex(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# A password, a long user name that stands alone, or a key in the query.
_URL_SECRET = lazy_regex(
    r"(?i)://[^/\s:@]*:([^/\s@]+)@|https?://([^/\s:@]{16,})@"
    r"|[?&](?:api[_-]?key|key|(?:access_)?token|secret|password|sig)=([^&\s\"']+)"
)
# `name: value` or `name=value`, where the value is long enough to be a secret and is no variable.
_ASSIGNMENT = lazy_regex(r"(?<![\w-])([\w-]+)(?=[\"']?[:=] *[\"']?([^\s,{}\[\]\"'$]{4,}))")
_SECRET_NAME = lazy_regex(
    r"(?i)(?:^|[_-])(?:api_?key|(?:api|access|secret|private|auth)[_-]key|token|secret|password"
    r"|passwd|pass|authorization)$|password$"
)
# Tokens of a vocabulary, not of an account.
_MODEL_TOKEN = lazy_regex(r"(?i)(?:eos|bos|pad|unk|stop|sep|mask)_token$")
# Further names, which hold a secret only if the value is no setting.
_LIKELY_NAME = lazy_regex(
    r"(?:^|_)(?:pat|pw|pass(?:phrase|code)|passwords?|creds?|credentials?|secrets?|auth|cookie|jwt"
    r"|bearer|salt|webhook(?:_url)?|(?:api|access|secret|private|signing|license)_?keys?)"
    r"(?:_(?:\d+|b64|base64|json|pem|value|prod|dev|test|staging|live|old|new))?$"
    r"|_pwd$|(?:token|secret|passwd)$|(?:^|_)token_(?:\d+|prod|dev|test|staging|live|old|new)$"
)
# Of those, the names under which a word, or a URL made of words, is a setting.
_NAMES_A_SETTING_TOO = lazy_regex(r"(?:^|_)(?:auth|cookie|jwt|bearer|salt|webhook(?:_url)?)$")
_PLAIN_SETTING = lazy_regex(r"[A-Za-z_]{1,12}|https?://[a-z\d.-]+(?::\d+)?(?:/[a-z_-]{0,12}\d?)*")
# Names of which only a value that looks random is a secret.
_DOUBTFUL_NAME = lazy_regex(r"(?:^|_)(?:keys?|tokens|dsn)(?:_\d+)?$")
_LOOKS_RANDOM = lazy_regex(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.,-]{12,}")
_WORD_BOUNDARY = lazy_regex(r"(?<=[a-z])(?=[A-Z])|[-. ]")
_NAMES_A_SWITCH = lazy_regex(r"(?:^|_)(?:use|enable|disable|skip|require|allow|has|is|no)_")
_NAMES_A_FIELD = lazy_regex(r"(?:^|_)(?:SORT|PARTITION|PRIMARY|CACHE|ROUTING|GROUP|TEXT|ID)_KEY$")
_PATH = lazy_regex(
    r"(?:~|\.{1,2}|[A-Za-z]:)?[/\\][\w .@/\\-]*|[\w./-]+\.(?:json|pem|txt|toml|ya?ml)"
)
_RANDOM_STRETCH = lazy_regex(r"(?<![A-Za-z0-9])(?=[a-z0-9]*[A-Z])[A-Za-z0-9]{16}")
_PLACEHOLDER = lazy_regex(
    r"(?i)none|null|nil|true|false|yes|no|off|on|n/?a|x+|empty|unset|dummy|fake|test|todo|local|dev"
    r"|key|token|secret|pass|password|changeme|example|default|admin|root|user|guest|postgres"
    r"|mysql|redis|required|optional|enabled|disabled|include|basic|bearer|oauth2?|<[^<>]*>|\[\w+\]"
)


def names_a_secret(name: str) -> bool:
    """Return whether a key, flag or variable of this name would hold a secret."""
    return bool(_SECRET_NAME.search(name)) and not _MODEL_TOKEN.search(name)


def may_name_a_secret(name: str) -> bool:
    """Return whether a name may hold a secret, as `STRIPE_KEY` does and `SORT_KEY` seems to."""
    return names_a_secret(name) or (name.isupper() and name.endswith("_KEY"))


def names_a_field(name: str) -> bool:
    """Return whether a name such as `SORT_KEY` is that of a key to data, and not to an account."""
    return bool(_NAMES_A_FIELD.search(name))


def may_hold_a_secret(name: str, value: str) -> bool:
    """Return whether a variable or a field is worth hiding, by its name and its value.

    This takes in more than `may_name_a_secret`, by which manifests are refused.
    """
    words = _WORD_BOUNDARY.sub("_", name).lower()
    if _MODEL_TOKEN.search(words) or is_path(value):
        return False
    if may_name_a_secret(name):
        return True
    if _NAMES_A_SETTING_TOO.search(words) and _PLAIN_SETTING.fullmatch(value):
        return False
    if _LIKELY_NAME.search(words):
        return not is_placeholder(value) and not _NAMES_A_SWITCH.search(words)
    return bool(_DOUBTFUL_NAME.search(words) and _LOOKS_RANDOM.fullmatch(value))


def is_placeholder(value: str) -> bool:
    """Return whether a value is a common word that stands in for a secret, or is a setting."""
    return bool(_PLACEHOLDER.fullmatch(value))


def is_path(value: str) -> bool:
    """Return whether a value reads as the path of a file, and not as base64 with a slash."""
    return bool(_PATH.fullmatch(value)) and not _RANDOM_STRETCH.search(value)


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
