"""One uvicorn worker that receives webhooks with the official SDK: receiver.py PORT [DATABASE].

It reads its keys from the current folder and prints its address. Workers share a port through SO_REUSEPORT,
which spreads connections evenly; with uvicorn's own shared socket, one worker can take nearly all of them.
Only the SDK's webhook code runs, so nothing is sent to Waffo.
"""

import socket
import sqlite3
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import uvicorn
from waffo.core.webhook_handler import SignedWebhookResponse, WebhookHandler
from waffo.types.config import Environment, WaffoConfig

Message = dict[str, Any]


class SignedOnce(WebhookHandler):
    """As shipped, the SDK parses the private key and signs again for every reply."""

    def __init__(self, config: WaffoConfig) -> None:
        super().__init__(config)
        self.success = super().build_success_response()
        self.failed = super().build_failed_response()

    def build_success_response(self) -> SignedWebhookResponse:
        return self.success

    def build_failed_response(self, _message: str = "") -> SignedWebhookResponse:
        return self.failed


class Receiver:
    """A bare ASGI application, since a framework would only slow the SDK down."""

    def __init__(self, database: str | None) -> None:
        config = WaffoConfig(
            api_key="unused",
            private_key=Path("merchant.key").read_text(),
            waffo_public_key=Path("corpus.pub").read_text(),
            environment=Environment.SANDBOX,
            merchant_id="unused",
        )
        self.handler = SignedOnce(config).on_payment(lambda _notification: None)
        self.store = sqlite3.connect(database, timeout=60, isolation_level=None) if database else None
        if self.store:
            self.store.execute("PRAGMA synchronous = FULL")

    async def __call__(
        self,
        scope: Message,
        receive: Callable[[], Awaitable[Message]],
        send: Callable[[Message], Awaitable[None]],
    ) -> None:
        body, more = b"", True
        while more:
            message = await receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
        signature = dict(scope["headers"]).get(b"x-signature", b"")
        result = self.handler.handle_webhook(body.decode(), signature.decode())
        if result.success and self.store:
            self.store.execute("INSERT INTO events (body) VALUES (?)", (body,))

        reply = result.response_body.encode()
        headers = [
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(reply)),
            (b"x-signature", result.response_signature.encode()),
        ]
        status = 200 if result.success else 401
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": reply})


def serve(port: str, database: str | None = None) -> None:
    config = uvicorn.Config(
        Receiver(database),
        loop="uvloop",
        http="httptools",
        ws="none",
        lifespan="off",
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=60,
    )
    config.load()
    listener = socket.create_server(("127.0.0.1", int(port)), reuse_port=True)
    print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(config).run(sockets=[listener])


if __name__ == "__main__":
    serve(*sys.argv[1:])
