"""Knowing whether a delivery is still ours."""

from time import monotonic


class Lapsed(Exception):
    """The bridge has taken the delivery back, and another member may be past it by now."""


class Lease:
    """Follows the bridge's deadline for one delivery."""

    def __init__(self, ack_deadline: float, max_extension: float) -> None:
        now = monotonic()
        self._extend_until = now + max_extension
        self._lapses_at = now + ack_deadline

    def extend(self, ack_deadline: float) -> bool:
        """Says whether to send an Extend now. One that comes too late does not bring the lease back."""
        now = monotonic()
        due = now < self._extend_until
        if due and now < self._lapses_at:
            self._lapses_at = now + ack_deadline
        return due

    def check(self) -> None:
        """Call it right before the handler, on its thread: a task can wait long for a blocked event loop."""
        if monotonic() >= self._lapses_at:
            raise Lapsed
