"""Plays a merchant who uses Waffo's official SDK, with the keys in the current folder.

    official_merchant.py serve            takes webhooks on loopback; prints its URL, then each event's type
    official_merchant.py ask URL API_KEY  makes each kind of inquiry at URL; prints each code and status

Each webhook that it takes is added to webhooks.jsonl.
The SDK's transport is replaced, so nothing is sent anywhere but URL.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import httpx
from pydantic import BaseModel
from waffo import ApiResponse, Environment, Waffo, WaffoConfig
from waffo.net import DefaultHttpTransport, HttpRequest, HttpResponse
from waffo.types.order import InquiryOrderData, InquiryOrderParams
from waffo.types.refund import InquiryRefundData, InquiryRefundParams
from waffo.types.subscription import (
    InquirySubscriptionData,
    InquirySubscriptionParams,
    SubscriptionChangeInquiryData,
    SubscriptionChangeInquiryParams,
)


class Redirected:
    """The SDK's own transport, with `base_url` in place of Waffo's."""

    def __init__(self, base_url: str) -> None:
        self.base_url = base_url
        self.transport = DefaultHttpTransport(httpx.Client(trust_env=False))

    def send(self, request: HttpRequest) -> HttpResponse:
        path = request.url.removeprefix(Environment.SANDBOX.base_url)
        return self.transport.send(replace(request, url=self.base_url + path))


def sdk(base_url: str, api_key: str) -> Waffo:
    return Waffo(
        WaffoConfig(
            api_key=api_key,
            private_key=Path("merchant.key").read_text(),
            waffo_public_key=Path("waffo.pub").read_text(),
            environment=Environment.SANDBOX,
            merchant_id="1000000001",
            http_transport=Redirected(base_url),
        )
    )


def parse_as(model: type[BaseModel]) -> Callable[[dict[str, Any]], None]:
    """The handler passes on plain JSON, so this holds it to the SDK's own type as well."""

    def parse(notification: dict[str, Any]) -> None:
        model.model_validate(notification["result"])
        print(notification["eventType"], flush=True)

    return parse


def serve() -> None:
    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            result = handler.handle_webhook(body, self.headers["X-SIGNATURE"])
            if result.error:
                print(result.error, file=sys.stderr)
            else:
                row = {
                    "body": body,
                    "signature": self.headers["X-SIGNATURE"],
                    "receive_time": int(time.time()),
                }
                with Path("webhooks.jsonl").open("a") as log:
                    log.write(json.dumps(row) + "\n")
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("X-SIGNATURE", result.response_signature)
            self.end_headers()
            self.wfile.write(result.response_body.encode())

    server = HTTPServer(("127.0.0.1", 0), Endpoint)
    url = f"http://127.0.0.1:{server.server_port}"
    handler = (
        sdk(url, "unused")
        .webhook()
        .on_payment(parse_as(InquiryOrderData))
        .on_refund(parse_as(InquiryRefundData))
        .on_subscription_status(parse_as(InquirySubscriptionData))
        .on_subscription_period_changed(parse_as(InquirySubscriptionData))
        .on_subscription_change(parse_as(SubscriptionChangeInquiryData))
    )
    print(url, flush=True)
    server.serve_forever()


def ask(waffo: Waffo) -> None:
    """Fields go by the SDK's Python names, so that their spelling on the wire is the SDK's."""

    def show(response: ApiResponse[Any], field: str) -> None:
        status = response.data and response.data.model_dump(mode="json")[field]
        print(response.code, status)

    order, refund, subscription = waffo.order(), waffo.refund(), waffo.subscription()
    for fields in ({"acquiring_order_id": "A1"}, {"payment_request_id": "request-A1"}):
        show(order.inquiry(InquiryOrderParams.model_validate(fields)), "order_status")
    for fields in ({"acquiring_refund_order_id": "R1"}, {"refund_request_id": "request-R1"}):
        show(refund.inquiry(InquiryRefundParams.model_validate(fields)), "refund_status")
    for fields in ({"subscription_id": "S1"}, {"subscription_request": "request-S1"}):
        with_periods = InquirySubscriptionParams.model_validate({**fields, "payment_details": 1})
        show(subscription.inquiry(with_periods), "subscription_status")
    fields = {"origin_subscription_request": "request-S0", "subscription_request": "request-S1"}
    change = SubscriptionChangeInquiryParams.model_validate(fields)
    show(subscription.change_inquiry(change), "subscription_change_status")
    show(order.inquiry(InquiryOrderParams.model_validate({"acquiring_order_id": "A-none"})), "order_status")


def main() -> None:
    match sys.argv[1:]:
        case ["serve"]:
            serve()
        case ["ask", url, api_key]:
            ask(sdk(url, api_key))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
