"""How far one attempt of an incremental check has come on its recording."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from gatewright.runtime.interface.seams import Unavailable, Usage
from gatewright.runtime.records.replay import RequestDifference

# An agent whose call is refused has this long to end by itself, which saves starting it anew.
_GRACE_SECONDS = 1


@dataclass
class ReplayProgress:
    """An attempt replays up to its first request that differs. Then it goes live, or it stops."""

    may_go_live: bool
    # Once set, it stays so: no later request gets a recorded reply.
    is_live: bool = False
    difference: RequestDifference | None = None
    # These counts and `saved` include the calls of the simulated user.
    replayed_calls: int = 0
    live_calls: int = 0
    saved: list[Usage] = field(default_factory=list)
    # What the live calls of the agent and of the simulated user have used.
    paid_for_agent: list[Usage] = field(default_factory=list)
    paid_for_user: list[Usage] = field(default_factory=list)
    # The bodies of the recorded replies that the agent has been given. A failure has an empty one.
    replies: list[str] = field(default_factory=list)
    # Why the attempt would be touched if it ended now. A call from its own recording clears it.
    pending_difference: str | None = "the agent made no model call through the gateway"
    # Set once the attempt is to end, whatever the agent makes of that.
    stopped_by: Unavailable | None = None
    must_restart: bool = False
    was_restarted: bool = False
    # Ends the attempt within so many seconds.
    on_stop: Callable[[float], None] | None = None

    def note_difference(self, message: str) -> None:
        """Note something that the recording cannot answer, and go live or stop the attempt."""
        if self.is_live:
            return
        self.difference = self.difference or RequestDifference(self.replayed_calls, message)
        if self.may_go_live:
            self.is_live = True
        else:
            self._stop(self.difference.message, _GRACE_SECONDS)

    def restart(self, reason: str) -> None:
        """End the attempt now, so that the trial begins again live."""
        self.must_restart = True
        self._stop(reason, 0)

    def restart_if_any_is_replayed(self, ids: Iterable[str]) -> None:
        """Restart if the provider would have to know a reply that came from the recording."""
        if any(map(self.has_replayed, ids)):
            self.restart("the request continues a reply that was only replayed")

    def has_replayed(self, id: str) -> bool:
        """Return whether a recorded reply of this attempt has brought this id."""
        return any(f'"{id}"' in reply for reply in self.replies)

    def require_running(self) -> None:
        """Raise Unavailable if the attempt is to end."""
        if self.stopped_by:
            raise Unavailable(str(self.stopped_by))

    def count_usage(self, usage: Usage) -> None:
        """Count the usage of the call of the agent's that has just been answered."""
        (self.paid_for_agent if self.is_live else self.saved).append(usage)

    def next_attempt(self, *, is_from_recording: bool) -> "ReplayProgress":
        """Return the progress of the trial's next attempt, which inherits what was paid."""
        is_restarted = self.was_restarted or self.must_restart
        return ReplayProgress(
            may_go_live=self.may_go_live,
            is_live=is_restarted or not is_from_recording,
            difference=self.difference if is_restarted else None,
            live_calls=self.live_calls,
            paid_for_agent=self.paid_for_agent,
            paid_for_user=self.paid_for_user,
            was_restarted=is_restarted,
        )

    def _stop(self, reason: str, seconds: float) -> None:
        if self.stopped_by:
            return
        self.stopped_by = Unavailable(reason)
        if self.on_stop:
            self.on_stop(seconds)
