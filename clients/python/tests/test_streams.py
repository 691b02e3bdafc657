"""What the conformance runner cannot express, against a scripted server on loopback."""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import grpc
import pytest
import trustme

from waffo_bridge import EARLIEST, AsyncClient, Client, Delivery, DrainTimeoutError, Event, RetryAfter, Tls
from waffo_bridge.gen.bridge.v1 import event_service_pb2_grpc as service
from waffo_bridge.gen.bridge.v1.event_service_pb2 import ConsumeResponse, SubscribeResponse

AUTHORITY = trustme.CA()


class Bridge(service.EventServiceServicer):
    """Sends two events to a subscriber, or its `script` to a member, and records what it hears."""

    def __init__(self):
        self.tokens = []
        self.script = [ConsumeResponse(deliveries=[Delivery(id="d1")], ack_deadline={"seconds": 60})]
        self.heard = []
        self.settled = threading.Event()

    def Subscribe(self, request, context):
        self.heard.append(request)
        self.tokens.append(dict(context.invocation_metadata()).get("authorization"))
        yield SubscribeResponse(events=[Event(id="1")], cursor="1")
        yield SubscribeResponse(events=[Event(id="2")], cursor="2")

    def Consume(self, requests, context):
        self.tokens.append(dict(context.invocation_metadata()).get("authorization"))
        for request in requests:
            self.heard.append(request)
            if request.HasField("join"):
                yield from self.script
            elif request.HasField("drain"):
                yield ConsumeResponse(drained=True, ack_deadline={"seconds": 60})
            else:
                self.settled.set()


@pytest.fixture
def bridge():
    """It demands a client certificate, so every test here also proves TLS and the token."""
    bridge = Bridge()
    server = grpc.server(ThreadPoolExecutor(2))
    service.add_EventServiceServicer_to_server(bridge, server)
    roots = AUTHORITY.cert_pem.bytes()
    ours, theirs = (AUTHORITY.issue_cert(name) for name in ("localhost", "client.example"))
    identity = [(ours.private_key_pem.bytes(), ours.cert_chain_pems[0].bytes())]
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials(identity, roots, True))
    tls = Tls(roots=roots, certificate=theirs.cert_chain_pems[0].bytes(), key=theirs.private_key_pem.bytes())
    bridge.options = {"address": f"localhost:{port}", "token": "secret", "tls": tls}
    server.start()
    yield bridge
    server.stop(None).wait()
    assert bridge.tokens == ["Bearer secret"]


def test_a_slow_reader_is_not_silence(bridge):
    events = Client(**bridge.options, heartbeat_timeout=2).subscribe(EARLIEST)
    assert next(events).id == "1"
    time.sleep(2.5)
    assert next(events).id == "2"
    events.close()


def test_a_slow_asyncio_reader_is_not_silence(bridge):
    async def read():
        events = AsyncClient(**bridge.options, heartbeat_timeout=2).subscribe(EARLIEST)
        assert (await anext(events)).id == "1"
        await asyncio.sleep(2.5)
        assert (await anext(events)).id == "2"
        await events.aclose()

    asyncio.run(read())


history = pytest.mark.parametrize("options", [{}, {"include_history": True}])


@history
@pytest.mark.parametrize("call", ["subscribe", "catch_up", "consume"])
def test_history_is_asked_for_only_when_set(bridge, call, options):
    client = Client(**bridge.options)
    if call == "subscribe":
        next(client.subscribe(EARLIEST, **options))
    elif call == "catch_up":
        client.catch_up(EARLIEST, lambda _: None, **options)
    else:
        client.consume("g", lambda _: None, stop=bridge.settled, **options)
    request = bridge.heard[0].join if call == "consume" else bridge.heard[0]
    assert request.include_history == bool(options)


@history
@pytest.mark.parametrize("call", ["subscribe", "catch_up", "consume"])
def test_asyncio_asks_for_history_only_when_set(bridge, call, options):
    async def read():
        client = AsyncClient(**bridge.options)
        if call == "subscribe":
            async with aclosing(client.subscribe(EARLIEST, **options)) as events:
                await anext(events)
        elif call == "catch_up":
            await client.catch_up(EARLIEST, lambda _: asyncio.sleep(0), **options)
        else:
            consuming = asyncio.create_task(client.consume("g", lambda _: asyncio.sleep(0), **options))
            await asyncio.to_thread(bridge.settled.wait, 60)
            consuming.cancel()
            with pytest.raises(asyncio.CancelledError):
                await consuming

    asyncio.run(asyncio.wait_for(read(), 60))
    request = bridge.heard[0].join if call == "consume" else bridge.heard[0]
    assert request.include_history == bool(options)


def verdict(bridge, handler):
    Client(**bridge.options).consume("g", handler, stop=bridge.settled)
    return bridge.heard[1]


def raising(error):
    def handler(delivery):
        raise error

    return handler


def test_retry_after_reaches_the_bridge(bridge):
    nack = verdict(bridge, raising(RetryAfter(1.5, "the ledger is busy"))).nack
    assert (nack.delivery_id, nack.retry_after.ToMilliseconds()) == ("d1", 1500)
    assert "the ledger is busy" in nack.reason


@pytest.mark.parametrize(
    ("error", "reason"), [(SystemExit(3), "SystemExit: 3"), (ValueError("\udcff"), "ValueError: ?")]
)
def test_any_failure_is_a_nack(bridge, error, reason):
    nack = verdict(bridge, raising(error)).nack
    assert (nack.reason, nack.HasField("retry_after")) == (reason, False)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_work_that_was_never_awaited_is_not_acked(bridge):
    assert "AsyncClient" in verdict(bridge, lambda _: asyncio.sleep(0)).nack.reason


def test_a_delivery_that_lapses_behind_a_blocked_event_loop_is_not_run(bridge):
    deliveries = [Delivery(id=key, event=Event(ordering_key=key)) for key in "ab"]
    bridge.script = [ConsumeResponse(deliveries=deliveries, ack_deadline={"seconds": 1})]
    started = []

    async def consume():
        async def blocking(delivery):
            started.append(delivery.id)
            threading.Event().wait(1.1)
            consuming.cancel()

        consuming = asyncio.create_task(AsyncClient(**bridge.options).consume("g", blocking, max_extension=0))
        with pytest.raises(asyncio.CancelledError):
            await consuming

    asyncio.run(asyncio.wait_for(consume(), 60))
    assert started == ["a"]
    assert {request.WhichOneof("action") for request in bridge.heard} == {"join", "ack", "drain"}


def test_a_new_deadline_is_taken_up_before_the_old_one_passes(bridge):
    bridge.script.append(ConsumeResponse(ack_deadline={"seconds": 3600}))
    assert verdict(bridge, lambda _: bridge.settled.wait(10)).extend.delivery_ids == ["d1"]


def test_a_stop_does_not_wait_for_a_bridge_that_never_answered():
    stop = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(1) as thread:
        client = Client(f"127.0.0.1:{silent.getsockname()[1]}")
        consuming = thread.submit(client.consume, "g", print, stop=stop)
        with silent.accept()[0]:
            stop.set()
            assert consuming.result(10) is None


def test_the_drain_timeout_cancels_a_stuck_task_and_acks_nothing(bridge):
    async def consume():
        started, cancelled = asyncio.Event(), asyncio.Event()

        async def stuck(delivery):
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        consuming = asyncio.create_task(AsyncClient(**bridge.options).consume("g", stuck, drain_timeout=0.2))
        await started.wait()
        consuming.cancel()
        with pytest.raises(DrainTimeoutError, match="handlers"):
            await consuming
        await cancelled.wait()

    asyncio.run(asyncio.wait_for(consume(), 60))
    assert [request.WhichOneof("action") for request in bridge.heard] == ["join", "drain"]
