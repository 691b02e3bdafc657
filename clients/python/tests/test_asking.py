"""Asking and catching up, against a server on loopback that fails halfway on cue."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import grpc
import pytest

from waffo_bridge import EARLIEST, AsyncClient, BridgeError, Client, Entity, Event
from waffo_bridge.gen.bridge.v1 import event_service_pb2_grpc as service
from waffo_bridge.gen.bridge.v1.event_service_pb2 import (
    ListEntitiesRequest,
    ListEntitiesResponse,
    SubscribeResponse,
)

ZONE = timezone(timedelta(hours=8))
PLAIN = {"id": "order", "user_id": "user", "open": True, "conflict": True, "unpaid": True, "page_size": 7}
SECONDS = {"due_before": 1, "since": 2, "until": 3}
FILTERS = (
    PLAIN | {"accounts": "live"} | {name: datetime.fromtimestamp(at, ZONE) for name, at in SECONDS.items()}
)


class Bridge(service.EventServiceServicer):
    def __init__(self):
        self.lists = []

    def Subscribe(self, request, context):
        if request.start.after_cursor == "1":
            yield SubscribeResponse(events=[Event(id="b")], cursor="2")
        else:
            yield SubscribeResponse(events=[Event(id="a")], cursor="1")
            context.abort(grpc.StatusCode.UNAVAILABLE, "restarting")

    def ListEntities(self, request, context):
        self.lists.append(request)
        if request.page_token == "third":
            context.abort(grpc.StatusCode.UNAVAILABLE, "restarting")
        if request.page_token == "second":
            return ListEntitiesResponse(entities=[Entity(id="a")], next_page_token="third")
        return ListEntitiesResponse(next_page_token="second")


@pytest.fixture
def bridge():
    bridge = Bridge()
    server = grpc.server(ThreadPoolExecutor(2))
    service.add_EventServiceServicer_to_server(bridge, server)
    bridge.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield bridge
    server.stop(None).wait()


def test_catching_up_resumes_a_stream_that_breaks_halfway(bridge):
    ids = []

    async def handle(event):
        ids.append(event.id)

    assert Client(bridge.address).catch_up(EARLIEST, lambda event: ids.append(event.id)) == "2"
    assert asyncio.run(AsyncClient(bridge.address).catch_up(EARLIEST, handle)) == "2"
    assert ids == ["a", "b", "a", "b"]


def test_a_handlers_own_failure_to_reach_the_bridge_is_not_retried_past(bridge):
    def handle(event):
        raise BridgeError(grpc.StatusCode.UNAVAILABLE, "in the handler")

    with pytest.raises(BridgeError, match="in the handler"):
        Client(bridge.address).catch_up(EARLIEST, handle)


def read_blocking(bridge, ids):
    listing = Client(bridge.address).list(**FILTERS)
    assert len(bridge.lists) == 1
    for entity in listing:
        ids.append(entity.id)


def read_with_asyncio(bridge, ids):
    async def read():
        listing = await AsyncClient(bridge.address).list(**FILTERS)
        assert len(bridge.lists) == 1
        async for entity in listing:
            ids.append(entity.id)

    asyncio.run(read())


@pytest.mark.parametrize("read", [read_blocking, read_with_asyncio])
def test_a_list_is_lazy_keeps_its_filters_and_reports_a_lost_page(bridge, read):
    ids = []
    with pytest.raises(BridgeError, match="UNAVAILABLE"):
        read(bridge, ids)
    assert ids == ["a"]
    times = {name: {"seconds": at} for name, at in SECONDS.items()}
    assert bridge.lists == [
        ListEntitiesRequest(accounts=["live"], page_token=token, **PLAIN, **times)
        for token in ("", "second", "third")
    ]
