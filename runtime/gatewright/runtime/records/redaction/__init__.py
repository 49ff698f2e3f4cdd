"""Keep secrets out of all that is stored or shown.

`sources` gathers the secrets before a run, and `learning` while it goes on. `parts` takes out what
is secret by itself, such as the password of a URL. `spellings` writes each in every usual way,
`finder` finds those in a text, and the `Redactor` puts marks in their place.

Recordings and stored trials use `marks`, which can be undone: each says what it stands for.
`hidden_trials` applies those to a trial, and `running.hidden_secrets` grades such a trial.
"""

from gatewright.runtime.records.redaction.redactor import Redactor
from gatewright.runtime.records.redaction.secret import SecretSpan

__all__ = ["Redactor", "SecretSpan"]
