"""The requests that open streams."""

from collections.abc import Sequence

from .gen.bridge.v1.event_service_pb2 import Join, Start, SubscribeRequest

EARLIEST = Start(earliest=True)
"""Before the first event."""

LATEST = Start(latest=True)
"""After the last event stored so far."""


def subscription(
    start: Start, accounts: Sequence[str], kinds: Sequence[str], include_raw: bool
) -> SubscribeRequest:
    return SubscribeRequest(
        start=start, accounts=_names(accounts), kinds=_names(kinds), include_raw=include_raw
    )


def join(
    group: str,
    start: Start | None,
    accounts: Sequence[str],
    kinds: Sequence[str],
    member: str,
    concurrency: int,
) -> Join:
    if concurrency < 1:
        raise ValueError("concurrency must be at least 1")
    return Join(
        group=group,
        start=start,
        accounts=_names(accounts),
        kinds=_names(kinds),
        member=member,
        max_in_flight=concurrency,
    )


def _names(names: Sequence[str]) -> Sequence[str]:
    # A lone string is a sequence too, of letters.
    return [names] if isinstance(names, str) else names
