"""What goes wrong, and when to try again."""

import logging
import random

import grpc

logger = logging.getLogger("waffo_bridge")

_INCURABLE = {
    grpc.StatusCode.DATA_LOSS,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.OUT_OF_RANGE,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.UNIMPLEMENTED,
}
_FIRST_WAIT = 0.1
_LONGEST_WAIT = 10.0
_LONGEST_RETRY_AFTER = 30 * 24 * 3600


class BridgeError(Exception):
    """Why a call failed. Streams raise only those that a retry cannot cure."""

    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        super().__init__(code, details)
        self.code = code
        self.details = details

    def __str__(self) -> str:
        return f"{self.code.name}: {self.details}"


class DrainTimeoutError(Exception):
    """`consume` gave up waiting for its handlers or for the bridge. What was not acked is delivered again."""


class RetryAfter(Exception):
    """Raise it in a handler to get the event again after `seconds`, in place of the group's schedule."""

    def __init__(self, seconds: float, reason: str = "") -> None:
        # The bridge would end the whole stream over it.
        if not 0 <= seconds <= _LONGEST_RETRY_AFTER:
            raise ValueError("a retry must be from 0 seconds to 30 days away")
        super().__init__(reason)
        self.seconds = seconds


def from_rpc(error: grpc.RpcError) -> BridgeError:
    return BridgeError(error.code(), error.details() or "")


def ended() -> BridgeError:
    return BridgeError(grpc.StatusCode.UNAVAILABLE, "the bridge ended the stream")


def silent(seconds: float) -> BridgeError:
    return BridgeError(grpc.StatusCode.UNAVAILABLE, f"no heartbeat for {seconds:g} s")


class Backoff:
    """Doubling waits, with jitter so that readers do not all return at once."""

    def __init__(self) -> None:
        self._ceiling = _FIRST_WAIT

    def reset(self) -> None:
        self._ceiling = _FIRST_WAIT

    def wait_after(self, error: BridgeError, at_most: float = _LONGEST_WAIT) -> float:
        """Returns the seconds to wait before reconnecting, or raises the error if that is pointless."""
        if error.code in _INCURABLE:
            raise error from None
        wait = min(random.uniform(self._ceiling / 2, self._ceiling), at_most)
        self._ceiling = min(self._ceiling * 2, _LONGEST_WAIT)
        logger.warning("reconnecting in %.1f s after %s", wait, error)
        return wait
