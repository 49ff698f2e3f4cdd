"""Turn promptfoo's providers into Agents."""

import re
from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from gatewright.compiler.drafts import Written, as_id, said
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.carrying import Carrier, inner, items, mapping, text
from gatewright.spec.models import ModelSettings
from gatewright.spec.providers import PRESETS
from gatewright.spec.secrets import secrets_in

_SETTINGS = {
    "temperature": "temperature",
    "max_tokens": "max_tokens",
    "apiBaseUrl": "base_url",
    "apiKeyEnvar": "api_key_env",
}
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@")


def add_agents(
    carrier: Carrier, providers: Document, templates: Sequence[str]
) -> Iterator[tuple[str, Written]]:
    """Gives the id of each, and its model."""
    taken = [*carrier.drafts.plan.targets]
    for each in items(providers):
        written = mapping(each.value)
        vendor, _, rest = (name := text(written.get("id") or each.value)).partition(":")
        rest = re.sub("^(chat|messages|completion|responses):", "", rest)
        vendor = {"togetherai": "together"}.get(vendor, vendor)
        if vendor not in PRESETS or not rest:
            hint = "declare it as an Agent with the python or the command adapter"
            carrier.leave(each.place, f"the provider `{name}` is not carried over", hint)
            continue
        carrier.leave_others(each, ("id", "label", "config"))
        model = _model(carrier, {"name": rest, "provider": vendor}, inner(each, "config"))
        taken.append(id := as_id(text(written.get("label")) or rest, taken))
        users = [{"user": {"text": template}} for template in templates]
        variants = {f"prompt-{n}": prompts for n, prompts in enumerate(users[1:], 2)}
        agent = {"kind": "Agent", "id": id, "adapter": "provider", "model": model}
        carrier.add(
            "agents",
            each.place,
            {**agent, "prompts": next(iter(users), None), "prompt_variants": variants},
        )
        yield id, model


def _model(carrier: Carrier, model: Written, config: Document) -> Written:
    carrier.leave_others(config, _SETTINGS)
    for old, value in said(mapping(config.value)).items():
        if (key := _SETTINGS.get(old)) is None:
            continue
        if key == "base_url" and (bare := _bare(text(value))) != value:
            value, hint = bare, "keep the key in a variable, and name that as `api_key_env`"
            carrier.leave(config.place / old, "the credentials in this URL are not copied", hint)
        try:
            ModelSettings.model_validate({"name": "any", key: value})
            model[key] = value
        except ValidationError:
            hint = f"set `{key}` in the Agent's `model`, before you run it"
            carrier.leave(config.place / old, f"this value of `{old}` is not carried over", hint)
    return model


def _bare(url: str) -> str:
    address, _, query = _CREDENTIALS.sub("", url).partition("?")
    kept = "&".join(pair for pair in query.split("&") if not secrets_in(f"?{pair}"))
    return f"{address}?{kept}" if kept else address
