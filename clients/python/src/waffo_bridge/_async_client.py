"""The client for asyncio."""

import asyncio
import contextvars
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import grpc

from . import _errors, _requests
from ._connection import Connection
from ._lease import Lease
from ._member import Member
from .gen.bridge.v1.event_pb2 import Event
from .gen.bridge.v1.event_service_pb2 import Delivery, Start, SubscribeResponse
from .gen.bridge.v1.event_service_pb2_grpc import EventServiceStub


class AsyncClient(Connection):
    """Reads events from a bridge. Times are in seconds."""

    def channel(self) -> grpc.aio.Channel:
        """Opens a channel for the generated stubs. Pass `metadata` with each call, and close it after."""
        if self.tls:
            return grpc.aio.secure_channel(self.address, self.tls.credentials(), self._options())
        return grpc.aio.insecure_channel(self.address, self._options())

    async def subscribe(
        self,
        start: Start,
        *,
        accounts: Sequence[str] = (),
        kinds: Sequence[str] = (),
        include_raw: bool = False,
    ) -> AsyncGenerator[Event, None]:
        """Yields events in log order, with no gaps, and reconnects by itself.

        To resume in a later run, save `event.cursor` and start from `Start(after_cursor=...)`.
        Raises `BridgeError` when a retry cannot help.
        """
        request = _requests.subscription(start, accounts, kinds, include_raw)
        backoff = _errors.Backoff()
        while True:
            try:
                async with self.channel() as channel:
                    responses = aiter(EventServiceStub(channel).Subscribe(request, metadata=self.metadata))
                    while True:
                        response = await self._next(responses)
                        backoff.reset()
                        request.start.after_cursor = response.cursor
                        for event in response.events:
                            yield event
            except _errors.BridgeError as error:
                await asyncio.sleep(backoff.wait_after(error))

    async def consume(
        self,
        group: str,
        handler: Callable[[Delivery], Awaitable[None]],
        *,
        start: Start | None = None,
        accounts: Sequence[str] = (),
        kinds: Sequence[str] = (),
        member: str = "",
        concurrency: int = 16,
        max_extension: float = 600,
        drain_timeout: float = 30,
    ) -> None:
        """Runs `handler` in tasks on this loop, as a member of `group`. Returning acks; raising nacks.

        `start` is where a new group begins; without it the group must exist. When cancelled, it drains before
        it lets the cancellation through, or raises `DrainTimeoutError` in its place if that takes too long.
        Raises `BridgeError` when a retry cannot help.
        """
        loop = asyncio.get_running_loop()

        async def call(delivery: Delivery, lease: Lease) -> None:
            lease.check()
            await handler(delivery)

        def launch(delivery: Delivery, lease: Lease) -> Future[None]:
            return asyncio.run_coroutine_threadsafe(call(delivery, lease), loop)

        join = _requests.join(group, start, accounts, kinds, member, concurrency)
        stop = threading.Event()
        run = Member(self, join, launch, stop, max_extension, drain_timeout).run
        # Not the loop's own executor, whose few threads the handlers may need.
        thread = ThreadPoolExecutor(1, "waffo-bridge-member")
        running = loop.run_in_executor(thread, contextvars.copy_context().run, run)
        thread.shutdown(wait=False)
        try:
            await asyncio.shield(running)
        except asyncio.CancelledError:
            stop.set()
            await running
            raise
        finally:
            stop.set()

    async def _next(self, responses: AsyncIterator[SubscribeResponse]) -> SubscribeResponse:
        try:
            return await asyncio.wait_for(anext(responses), self.heartbeat_timeout)
        except asyncio.TimeoutError:
            raise _errors.silent(self.heartbeat_timeout) from None
        except StopAsyncIteration:
            raise _errors.ended() from None
        except grpc.RpcError as error:
            raise _errors.from_rpc(error) from None
