"""The calls around a model call that cost no tokens: moderation, and counting a prompt."""

import re

from gatewright.runtime.gateway.protocols.base import Body, WireProtocol
from gatewright.runtime.interface.seams import Completion


class Unbilled(WireProtocol):
    """A call that is recorded and replayed, but is no step and has no cost."""

    name = "unbilled"
    path = re.compile(
        r"(/moderations|/messages/count_tokens|/responses/input_tokens|:countTokens)$"
    )
    is_billed = False

    def read_reply(self, reply: Body) -> Completion:
        return Completion(None)
