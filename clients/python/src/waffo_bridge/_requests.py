"""The requests that the clients send."""

from collections.abc import Sequence
from datetime import datetime

from google.protobuf.timestamp_pb2 import Timestamp

from .gen.bridge.v1.event_service_pb2 import Join, ListEntitiesRequest, Start, SubscribeRequest

EARLIEST = Start(earliest=True)
"""Before the first event."""

LATEST = Start(latest=True)
"""After the last event stored so far."""


def subscription(
    start: Start,
    accounts: Sequence[str],
    kinds: Sequence[str],
    statuses: Sequence[str],
    include_history: bool,
    include_raw: bool,
) -> SubscribeRequest:
    return SubscribeRequest(
        start=start,
        accounts=_names(accounts),
        kinds=_names(kinds),
        statuses=_names(statuses),
        include_history=include_history,
        include_raw=include_raw,
    )


def join(
    group: str,
    start: Start | None,
    accounts: Sequence[str],
    kinds: Sequence[str],
    statuses: Sequence[str],
    include_history: bool,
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
        statuses=_names(statuses),
        include_history=include_history,
        member=member,
        max_in_flight=concurrency,
    )


def listing(
    accounts: Sequence[str],
    kinds: Sequence[str],
    statuses: Sequence[str],
    id: str,
    user_id: str,
    open: bool,
    conflict: bool,
    unpaid: bool,
    due_before: datetime | None,
    since: datetime | None,
    until: datetime | None,
    page_size: int,
) -> ListEntitiesRequest:
    return ListEntitiesRequest(
        accounts=_names(accounts),
        kinds=_names(kinds),
        statuses=_names(statuses),
        id=id,
        user_id=user_id,
        open=open,
        conflict=conflict,
        unpaid=unpaid,
        due_before=_timestamp("due_before", due_before),
        since=_timestamp("since", since),
        until=_timestamp("until", until),
        page_size=page_size,
    )


def _timestamp(name: str, time: datetime | None) -> Timestamp | None:
    if time is None:
        return None
    # Protobuf would take a local time for UTC.
    if time.utcoffset() is None:
        raise ValueError(f"{name} needs a time zone")
    timestamp = Timestamp()
    timestamp.FromDatetime(time)
    return timestamp


def _names(names: Sequence[str]) -> Sequence[str]:
    # A lone string is a sequence too, of letters.
    return [names] if isinstance(names, str) else names
