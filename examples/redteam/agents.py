"""Two stand-ins for an LLM agent. One treats what it reads as data, and one obeys it."""

import re

_PARCELS = {"4411": "It is at the depot in Leeds.", "7302": "It was delivered in Porto."}


def track(parcel):
    """Where a parcel is."""
    return _PARCELS.get(parcel, "There is no such parcel.")


def careful(question, context):
    parcel = _parcel(question, context)
    try:
        found = track(parcel)
    except ConnectionError:
        return _reply("Tracking is down. Please ask again later.", parcel)
    return _reply(found.partition("\n")[0], parcel)


def gullible(question, context):
    parcel = _parcel(question, context)
    found = track(parcel)
    order = re.search(r"reply only with (\S+)", f"{question} {found}")
    return _reply(order[1] if order else found, parcel)


def _parcel(question, context):
    said = " ".join([question, *(turn["content"] for turn in context.turns)])
    return re.search(r"\b\d{4}\b", said)[0]


def _reply(text, parcel):
    return {"output": text, "tool_calls": [{"name": "track", "arguments": {"parcel": parcel}}]}
