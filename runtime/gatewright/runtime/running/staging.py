"""Ask the agent inside a case's setting: with its files at hand, and through its dialogue."""

import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gatewright.compiler.plan import CaseFile
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.meter import total
from gatewright.runtime.targets.base import Call, Reply, Request
from gatewright.runtime.targets.dialogues.playing import AskUser, Play


@dataclass
class Stage:
    attempt: Attempt
    whole: Call
    # Gives the agent's reply, and the number of steps that it took.
    answer: Callable[[Call], Awaitable[tuple[Reply, int]]]
    _seconds: float = 0

    async def run(self, ask_user: AskUser, instructions: str | None) -> Reply:
        setting = self.whole.request.setting
        assert setting
        try:
            with _scratch_folder(setting.files) as folder:
                request = replace(self.whole.request, folder=folder)
                self.attempt.folder = folder
                if setting.dialogue is None:
                    return (await self._ask(request))[0]
                play = Play(setting.dialogue, self._ask, ask_user, instructions)
                self.attempt.exchanges = play.exchanges
                return replace(await play.run(request), usage=total(play.usage))
        finally:
            # Only the agent's own time counts.
            self.whole.watch.restart(self._seconds)
            self.whole.latency = self._seconds

    async def _ask(self, request: Request) -> tuple[Reply, int]:
        whole = self.whole
        call = Call(request, whole.watch, lambda: whole.seams, whole.steps)
        whole.watch.restart()
        try:
            return await self.answer(call)
        finally:
            whole.log += call.log
            whole.visits = [*(whole.visits or ()), *(call.visits or ())] or None
            self._seconds += max(min(whole.watch.elapsed, call.latency), 0)


@contextmanager
def _scratch_folder(files: Sequence[CaseFile]) -> Iterator[str | None]:
    """None for a case with no files. Its name says nothing of the case."""
    if not files:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="gatewright-", ignore_cleanup_errors=True) as folder:
        for file in files:
            (copy := Path(folder, file.name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.path, copy)
        yield folder
