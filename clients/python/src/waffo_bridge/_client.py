"""The client for ordinary, blocking code."""

import inspect
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from time import sleep

import grpc

from . import _errors, _requests
from ._connection import Connection
from ._lease import Lease
from ._member import Member
from .gen.bridge.v1.event_pb2 import Event
from .gen.bridge.v1.event_service_pb2 import Delivery, Start, SubscribeRequest, SubscribeResponse
from .gen.bridge.v1.event_service_pb2_grpc import EventServiceStub


class Client(Connection):
    """Reads events from a bridge. Times are in seconds."""

    def channel(self) -> grpc.Channel:
        """Opens a channel for the generated stubs. Pass `metadata` with each call, and close it after."""
        return self._blocking_channel()

    def subscribe(
        self,
        start: Start,
        *,
        accounts: Sequence[str] = (),
        kinds: Sequence[str] = (),
        include_raw: bool = False,
    ) -> Generator[Event, None, None]:
        """Yields events in log order, with no gaps, and reconnects by itself.

        To resume in a later run, save `event.cursor` and start from `Start(after_cursor=...)`.
        Raises `BridgeError` when a retry cannot help.
        """
        request = _requests.subscription(start, accounts, kinds, include_raw)
        backoff = _errors.Backoff()
        while True:
            try:
                with self.channel() as channel:
                    for response in self._responses(channel, request):
                        backoff.reset()
                        request.start.after_cursor = response.cursor
                        yield from response.events
            except _errors.BridgeError as error:
                sleep(backoff.wait_after(error))

    def consume(
        self,
        group: str,
        handler: Callable[[Delivery], None],
        *,
        start: Start | None = None,
        accounts: Sequence[str] = (),
        kinds: Sequence[str] = (),
        member: str = "",
        concurrency: int = 16,
        max_extension: float = 600,
        drain_timeout: float = 30,
        stop: threading.Event | None = None,
    ) -> None:
        """Calls `handler` on worker threads, as a member of `group`. Returning acks; raising nacks.

        `start` is where a new group begins; without it the group must exist. Drains and returns when `stop` is
        set or, on the main thread with no `stop`, at SIGINT or SIGTERM. Raises `BridgeError` when a retry
        cannot help, and `DrainTimeoutError` when the drain takes too long.
        """
        if inspect.iscoroutinefunction(handler):
            raise TypeError(_NEEDS_ASYNC_CLIENT)
        join = _requests.join(group, start, accounts, kinds, member, concurrency)
        workers = ThreadPoolExecutor(concurrency, "waffo-bridge-handler")

        def launch(delivery: Delivery, lease: Lease) -> Future[None]:
            return workers.submit(_call, handler, delivery, lease)

        try:
            with nullcontext(stop) if stop else _stop_on_signals() as stopping:
                Member(self, join, launch, stopping, max_extension, drain_timeout).run()
        finally:
            workers.shutdown(wait=False)

    def _responses(self, channel: grpc.Channel, request: SubscribeRequest) -> Iterator[SubscribeResponse]:
        """One stream, which always ends in a `BridgeError`."""
        call = EventServiceStub(channel).Subscribe(request, metadata=self.metadata)
        watchdog_fired = threading.Event()

        def give_up() -> None:
            watchdog_fired.set()
            call.cancel()

        while True:
            # It runs only during the read: time in the caller's code is not silence.
            watchdog = threading.Timer(self.heartbeat_timeout, give_up)
            watchdog.daemon = True
            watchdog.start()
            try:
                response = next(call)
            except StopIteration:
                raise _errors.ended() from None
            except grpc.RpcError as error:
                if watchdog_fired.is_set():
                    raise _errors.silent(self.heartbeat_timeout) from None
                raise _errors.from_rpc(error) from None
            finally:
                watchdog.cancel()
            yield response


_NEEDS_ASYNC_CLIENT = "an async handler needs AsyncClient"


def _call(handler: Callable[[Delivery], object], delivery: Delivery, lease: Lease) -> None:
    lease.check()
    # A wrapped async handler has not run yet, and an ack would lose its event.
    if inspect.isawaitable(handler(delivery)):
        raise TypeError(_NEEDS_ASYNC_CLIENT)


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """The first signal sets the event. A second one does what it did before."""
    stop = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    before = {number: signal.getsignal(number) for number in signals}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        restore()
        stop.set()

    for number in signals:
        signal.signal(number, on_signal)
    try:
        yield stop
    finally:
        restore()
