"""The answers to `list`, which fetch each page when it is needed."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

from .gen.bridge.v1.entity_pb2 import Entity
from .gen.bridge.v1.event_service_pb2 import ListEntitiesResponse


class Listing:
    """Entities, newest first. Subscribe after `cursor` to hear of every change that they lack.

    `passed_over_events` counts the bridge's damaged events. Unless it is 0, entities may be missing.
    """

    def __init__(self, first: ListEntitiesResponse, fetch: Callable[[str], ListEntitiesResponse]) -> None:
        self.cursor = first.cursor
        self.passed_over_events = first.passed_over_events
        self._first = first
        self._fetch = fetch

    def __iter__(self) -> Iterator[Entity]:
        page = self._first
        while True:
            yield from page.entities
            if not page.next_page_token:
                return
            page = self._fetch(page.next_page_token)


class AsyncListing:
    """A `Listing` for `async for`."""

    def __init__(
        self, first: ListEntitiesResponse, fetch: Callable[[str], Awaitable[ListEntitiesResponse]]
    ) -> None:
        self.cursor = first.cursor
        self.passed_over_events = first.passed_over_events
        self._first = first
        self._fetch = fetch

    async def __aiter__(self) -> AsyncIterator[Entity]:
        page = self._first
        while True:
            for entity in page.entities:
                yield entity
            if not page.next_page_token:
                return
            page = await self._fetch(page.next_page_token)
