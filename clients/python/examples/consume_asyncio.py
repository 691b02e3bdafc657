import asyncio
import os
import signal
from contextlib import suppress

from waffo_bridge import EARLIEST, AsyncClient, Delivery, amount


async def handle(delivery: Delivery) -> None:
    event = delivery.event
    print(event.entity_key, event.current_status, amount(event.payment.order_amount), flush=True)


async def main() -> None:
    address = os.getenv("WAFFO_BRIDGE_GRPC_ADDR", "127.0.0.1:50051")
    client = AsyncClient(address, token=os.getenv("WAFFO_BRIDGE_TOKEN"))
    consuming = asyncio.create_task(client.consume("example", handle, start=EARLIEST, kinds=["payment"]))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, consuming.cancel)  # Cancelling drains.
    with suppress(asyncio.CancelledError):
        await consuming


asyncio.run(main())
