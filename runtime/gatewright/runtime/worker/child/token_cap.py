"""The `token-cap` attachment, written against the same two interfaces as any other."""

from dataclasses import dataclass

from gatewright.runtime.interface.seams import Event, EventHook


class OverCap(Exception):
    """A trial has used more tokens than it may. Reports show this name."""


@dataclass
class TokenCap:
    """An attachment that halts a trial once its model calls pass a number of tokens."""

    max_tokens: int
    tokens: int = 0

    def wrap_hook(self, hook: EventHook) -> EventHook:
        """Return a hook that counts each model call after passing it on."""

        def capped(event: Event, /) -> None:
            hook(event)
            if event.kind != "model":
                return
            if event.usage is None or event.usage.tokens is None:
                raise OverCap("a reply did not report its tokens, so the cap cannot be kept")
            self.tokens += event.usage.tokens
            if self.tokens > self.max_tokens:
                raise OverCap(f"{self.tokens:,} tokens are over the cap of {self.max_tokens:,}")

        return capped

    def totals(self) -> dict[str, int]:
        """Return the tokens that it has counted."""
        return {"tokens": self.tokens}
