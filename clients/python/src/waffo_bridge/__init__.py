"""Typed Waffo payment events from waffo-bridge: `Client` for threads, `AsyncClient` for asyncio."""

from ._amount import amount
from ._async_client import AsyncClient
from ._client import Client
from ._connection import Tls
from ._errors import BridgeError, DrainTimeoutError, RetryAfter
from ._listing import AsyncListing, Listing
from ._requests import EARLIEST, LATEST
from .gen.bridge.v1.entity_pb2 import Entity
from .gen.bridge.v1.event_pb2 import Event
from .gen.bridge.v1.event_service_pb2 import Delivery, Start
from .gen.events.v1 import payloads_pb2 as payloads

__all__ = [
    "EARLIEST",
    "LATEST",
    "AsyncClient",
    "AsyncListing",
    "BridgeError",
    "Client",
    "Delivery",
    "DrainTimeoutError",
    "Entity",
    "Event",
    "Listing",
    "RetryAfter",
    "Start",
    "Tls",
    "amount",
    "payloads",
]
