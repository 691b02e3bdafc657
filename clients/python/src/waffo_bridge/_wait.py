"""When `get` asks again, for both clients."""

from time import monotonic

from ._connection import Connection
from ._errors import Backoff, BridgeError
from .gen.bridge.v1.entity_pb2 import Entity
from .gen.bridge.v1.event_service_pb2 import GetEntityRequest

_LONGEST_TURN = 600


class Wait:
    """A waiting call has no heartbeats, so only waiting in turns shows up a dead connection."""

    def __init__(self, request: GetEntityRequest, seconds: float, connection: Connection) -> None:
        if not seconds >= 0:
            raise ValueError("wait must be zero or more")
        self._request = request
        self._end = monotonic() + seconds
        self._heartbeat_timeout = connection.heartbeat_timeout
        self._backoff = Backoff(connection.on_retry)
        self._turn = self._left_before_turn = seconds
        self.is_over = False
        self.entity: Entity | None = None

    def next_turn(self) -> tuple[GetEntityRequest, float]:
        """The request to send, and the timeout of its call."""
        self._left_before_turn = self._left()
        self._turn = min(self._left_before_turn, self._heartbeat_timeout, _LONGEST_TURN)
        self._request.wait.FromMilliseconds(round(self._turn * 1000))
        return self._request, self._turn + self._heartbeat_timeout

    def answered(self, entity: Entity | None) -> None:
        self._backoff.reset()
        self.entity = entity
        self.is_over = self._turn == self._left_before_turn or (entity is not None and not entity.open)

    def failed(self, error: BridgeError) -> float:
        """Returns the seconds to pause before the next turn, or raises the error if that is final."""
        if error.reason == "NOT_FOUND":
            self.answered(None)
            return 0
        if self._left_before_turn == 0:
            raise error from None
        return self._backoff.wait_after(error, at_most=self._left())

    def _left(self) -> float:
        return max(self._end - monotonic(), 0)
