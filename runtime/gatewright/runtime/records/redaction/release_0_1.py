"""Hide secrets exactly as release 0.1.0 did.

The recording of a question to a judge or a simulated user is named by a hash of that question
with its secrets hidden. So an old one is found only by hiding no more and no less than then.
"""

import json
import os
import re
from contextlib import suppress
from urllib.parse import quote

from gatewright.compiler.plan import Plan
from gatewright.runtime.records.redaction.json_texts import map_strings, replacer
from gatewright.runtime.setup.environment import read_env_file
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.secrets import may_name_a_secret

_SHORTEST = 6
_LIKE_A_SECRET = re.compile(r"(?=.*\d)[\w+/=.-]{24,}|\S{0,99}://[^/\s:]*:[^/\s]{1,999}@\S+")


class EarlierRedactor:
    """Hides whole variables of the environment and of `.env`, in four spellings."""

    def __init__(self, scope: RunSetup | Plan) -> None:
        names: dict[str, str] = {}
        for name, value in _secret_variables(scope):
            if len(value.strip()) >= _SHORTEST:
                names |= dict.fromkeys(_spellings(value.strip()), name)
        self._replace = replacer({spelling: f"[{name}]" for spelling, name in names.items()})

    def text(self, text: str) -> str:
        """Return a text with `[VARIABLE]` in place of each secret."""
        return self._replace(text)

    def value(self, value: object) -> object:
        """Return a JSON value without secrets, in its keys too."""
        return map_strings(value, self.text)


def _secret_variables(scope: RunSetup | Plan) -> list[tuple[str, str]]:
    names = {*scope.secrets, *filter(may_name_a_secret, os.environ)}
    variables = [(name, os.environ.get(name, "")) for name in sorted(names)]
    for file in (*scope.env_files, scope.root / ".env"):
        with suppress(BadInput):
            variables += [
                (name, value)
                for name, value in read_env_file(file).items()
                if name in names or may_name_a_secret(name) or _LIKE_A_SECRET.fullmatch(value)
            ]
    return variables


def _spellings(value: str) -> set[str]:
    in_url = quote(value, safe="", errors="surrogateescape")
    return {value, json.dumps(value)[1:-1], repr(value)[1:-1], in_url}
