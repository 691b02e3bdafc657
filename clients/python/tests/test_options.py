"""What needs no server: amounts, refused options and the README."""

import json
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest

from waffo_bridge import EARLIEST, Client, RetryAfter, Tls, amount, payloads

AMOUNTS = json.loads((Path(__file__).parents[2] / "conformance/amounts.json").read_text())


@pytest.mark.parametrize(("text", "value"), AMOUNTS["accepted"].items())
def test_an_amount_keeps_every_digit(text, value):
    assert str(amount(text)) == value


def test_an_absent_amount_is_not_zero():
    assert amount(payloads.Payment(order_amount="0").order_amount) == Decimal(0)
    assert amount(payloads.Payment().order_amount) is None


@pytest.mark.parametrize("text", AMOUNTS["refused"])
def test_other_text_is_not_an_amount(text):
    with pytest.raises(ValueError, match="not an amount"):
        amount(text)


@pytest.mark.parametrize(
    "address", ["bridge.example:1", "192.0.2.1:1", "127.0.0.1.example:1", "[2001:db8::1]:1"]
)
def test_a_token_does_not_leave_the_machine_in_clear_text(address):
    with pytest.raises(ValueError, match="clear text"):
        Client(address, token="secret")
    assert Client(address, token="secret", tls=Tls()).metadata
    assert Client(address, token="secret", allow_cleartext_token=True).metadata


@pytest.mark.parametrize("address", ["127.0.0.1:1", "localhost:1", "[::1]:1"])
def test_a_token_read_from_a_file_works_on_loopback_and_stays_out_of_logs(address):
    client = Client(address, token="\ufeffsecret\r\n")
    assert client.metadata == (("authorization", "Bearer secret"),)
    assert "secret" not in repr(client)


async def asynchronous_handler(delivery):
    raise AssertionError("never called")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Client("http://127.0.0.1:1"), "no scheme"),
        (lambda: Client(token="two\nlines"), "one line"),
        (lambda: Client(heartbeat_timeout=0), "above zero"),
        (lambda: Tls(roots="roots.pem"), "bytes of a PEM file"),
        (lambda: Tls(key=b"-----BEGIN "), "go together"),
        (lambda: Client().get("payment", "A1", wait=-1), "zero or more"),
        (lambda: Client().list(since=datetime(2027, 1, 1)), "since needs a time zone"),
        (lambda: RetryAfter(-1), "30 days"),
        (lambda: Client().consume("g", print, start=EARLIEST, concurrency=0), "at least 1"),
        (lambda: Client().consume("g", asynchronous_handler), "AsyncClient"),
    ],
)
def test_a_mistake_is_named_before_connecting(mistake, words):
    with pytest.raises((TypeError, ValueError), match=words):
        mistake()


def test_the_readme_quotes_the_example():
    client = Path(__file__).parents[1]
    example = (client / "examples/consume.py").read_text()
    assert f"```python\n{example}```" in (client / "README.md").read_text()
