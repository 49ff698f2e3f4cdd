"""A token meter. It wraps any client with `complete`, and imports nothing of Gatewright's."""

from types import SimpleNamespace


class Meter:
    def __init__(self):
        # A list, since branches of a workload call from several threads.
        self.calls = []

    def wrap_model(self, model):
        def complete(messages, **settings):
            reply = model.complete(messages, **settings)
            self.calls.append(reply.usage)
            return reply

        return SimpleNamespace(complete=complete)

    def totals(self):
        return {
            "input_tokens": sum(usage.input_tokens for usage in self.calls),
            "output_tokens": sum(usage.output_tokens for usage in self.calls),
        }
