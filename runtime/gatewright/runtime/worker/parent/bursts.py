"""The task that asks an instant agent many things, at the cost of one. See `worker.wire`."""

from collections.abc import Sequence

from gatewright.runtime.contract.request import Request
from gatewright.runtime.worker.parent.tasks import AnswerRequest, WorkerInfo
from gatewright.runtime.worker.wire import Wire

# A value, the seconds that it took, and whether the worker had had the request before. It is a
# plain tuple since one is made for every trial.
EarlyAnswer = tuple[object, float, bool]


class AnswerAll(AnswerRequest):
    """Have the pool's agent answer requests in turn, for as long as it does so at once.

    The task ends as an `AnswerRequest` does, for the first request that has no early answer.
    """

    def __init__(self, requests: Sequence[Request]) -> None:
        super().__init__(requests[0], is_workload_member=False)
        self.requests = requests
        self.keys = [request.key for request in requests]
        self.early_answers: list[EarlyAnswer] = []

    @property
    def key(self) -> int:
        return self.keys[len(self.early_answers)]

    def as_message(self, worker: WorkerInfo) -> Wire:
        requests = [
            (request.input, request.turns, request.trial, request.seed, key)
            for request, key in zip(self.requests, self.keys, strict=True)
        ]
        return {"task": "answer_all", "requests": requests}
