import os

from waffo_bridge import EARLIEST, Client, Delivery, amount


def handle(delivery: Delivery) -> None:
    event = delivery.event
    total = amount(event.payment.order_amount)  # A Decimal, or None.
    print(f"{event.entity_key} {event.current_status} {total}\n", end="", flush=True)


address = os.getenv("WAFFO_BRIDGE_GRPC_ADDR", "127.0.0.1:50051")
client = Client(address, token=os.getenv("WAFFO_BRIDGE_TOKEN"))
# Returning acks the event; raising brings it back later. SIGINT or SIGTERM drains.
client.consume("example", handle, start=EARLIEST, kinds=["payment"])
