"""Plays Waffo with its official SDK, in the current folder.

    official_sdk.py keys             writes Waffo's key pair and the merchant's
    official_sdk.py send URL FILE..  posts each file, genuine and then tampered with

Only the SDK's signing code is used. Nothing is sent anywhere but URL.
"""

import sys
from pathlib import Path

import httpx
from waffo.core.webhook_handler import FAILED_RESPONSE_BODY, SUCCESS_RESPONSE_BODY
from waffo.utils import rsa_utils


def write_keys() -> None:
    for owner in ("waffo", "merchant"):
        pair = rsa_utils.generate_key_pair()
        Path(f"{owner}.pub").write_text(pair["public_key"])
        Path(f"{owner}.key").write_text(pair["private_key"])


def expect_reply(url: str, body: str, signature: str, status: int, reply_body: str) -> None:
    headers = {"Content-Type": "application/json", "X-SIGNATURE": signature}
    reply = httpx.post(url, content=body.encode(), headers=headers, timeout=30, trust_env=False)
    if (reply.status_code, reply.text) != (status, reply_body):
        sys.exit(f"error: expected {status} {reply_body}, got {reply.status_code} {reply.text}")
    if not rsa_utils.verify(reply.text, reply.headers["X-SIGNATURE"], Path("merchant.pub").read_text()):
        sys.exit(f"error: the SDK rejects the signature on {reply.text}")


def send(url: str, file: Path) -> None:
    body = file.read_text(encoding="utf-8")
    signature = rsa_utils.sign(body, Path("waffo.key").read_text())
    expect_reply(url, body, signature, 200, SUCCESS_RESPONSE_BODY)
    expect_reply(url, body + " ", signature, 401, FAILED_RESPONSE_BODY)


def main() -> None:
    match sys.argv[1:]:
        case ["keys"]:
            write_keys()
        case ["send", url, *files]:
            for file in files:
                send(url, Path(file))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
