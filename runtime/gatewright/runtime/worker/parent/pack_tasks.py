"""The tasks in which a worker imports packs, so that the runner need not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gatewright.runtime.worker.parent.tasks import WorkerInfo, WorkerTask
from gatewright.runtime.worker.wire import Wire
from gatewright.spec.diagnostics import Code, Diagnostic


class ListedPack(NamedTuple):
    """An installed pack, with either its parts or the reason why it is refused."""

    name: str
    package: str
    version: str
    # Where it is installed. Interpreters that share a folder list the same pack.
    folder: str
    api_level: int | None
    # The kind and the name of each.
    parts: tuple[tuple[str, str], ...]
    refusal: Diagnostic | None


@dataclass(eq=False, repr=False)
class CheckPackParts(WorkerTask[list[Diagnostic]]):
    """Say why any of these parts, each given as `kind:pack/name`, cannot be used."""

    entrypoints: Sequence[str]

    def as_message(self, worker: WorkerInfo) -> Wire:
        return {"task": "check_pack_parts", "entrypoints": self.entrypoints}

    def read_result(self, done: Wire) -> list[Diagnostic]:
        refusals: list[Any] = super().read_result(done)
        return [Diagnostic(Code.BAD_PACK, message, hint) for message, hint in refusals]


class ListPacks(WorkerTask[list[ListedPack]]):
    """Describe every pack of the worker's own environment."""

    def as_message(self, worker: WorkerInfo) -> Wire:
        return {"task": "list_packs"}

    def read_result(self, done: Wire) -> list[ListedPack]:
        descriptions: list[Any] = super().read_result(done)
        return [_read_pack(description) for description in descriptions]


def _read_pack(description: Wire) -> ListedPack:
    refusal = description["refusal"]
    return ListedPack(
        name=description["name"],
        package=description["package"],
        version=description["version"],
        folder=description["folder"],
        api_level=description["api_level"],
        parts=tuple((kind, name) for kind, name in description["parts"]),
        refusal=Diagnostic(Code.BAD_PACK, *refusal) if refusal else None,
    )
