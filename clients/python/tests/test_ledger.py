"""The recipes keep right books behind a real bridge, however events are repeated, reordered and resent."""

import json
import re
import runpy
import sqlite3
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from waffo_bridge import Client

ROOT = Path(__file__).resolve().parents[3]
BINARY = ROOT / "target/debug/waffo-bridge"
LEDGER = ROOT / "clients/python/examples/ledger.py"
RESET_REVISIONS = "UPDATE subscriptions SET revision = 0; UPDATE payouts SET revision = 0;"
FORGET_IDS = "DELETE FROM handled;"


def run(command, **options):
    arguments = [BINARY, *command.split()]
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def story(name):
    return [json.loads(line) for line in run(f"simulate {name} --seed 7 --print").splitlines()]


def changed(body, **fields):
    return {**body, "result": {**body["result"], **fields}}


def rows(query):
    with closing(sqlite3.connect("ledger.db")) as db:
        return db.execute(query).fetchall()


def fail(delivery):
    raise RuntimeError("the shop is down")


class Shop:
    """A bridge, and the example as a member of a group that never retries by itself."""

    def __init__(self, bridges):
        self.bridges = bridges
        self.serve("live.db")
        example = runpy.run_path(LEDGER)
        self.handle, self.kinds = example["handle"], list(example["RECIPES"])
        with closing(sqlite3.connect("ledger.db")) as db:
            db.executescript(example["TABLES"])
        self.ask(f"groups create ledger --from earliest --retries none --kind {','.join(self.kinds)}")

    def serve(self, store):
        """Stops any bridge that is running."""
        self.bridges.close()
        command = f"""serve --waffo-public-key waffo-public.pem --merchant-private-key merchant-private.pem
            --merchant-id 1000000001 --store {store}
            --webhook-addr 127.0.0.1:0 --grpc-addr 127.0.0.1:0 --admin-addr 127.0.0.1:0"""
        bridge = subprocess.Popen([BINARY, *command.split()], stderr=subprocess.PIPE)
        self.bridges.callback(bridge.communicate)
        self.bridges.callback(bridge.terminate)
        ready = next(line for line in map(json.loads, bridge.stderr) if line["message"] == "ready")
        self.address = ready["grpc_addr"]
        self.url = f"http://{ready['webhook_addr']}/webhooks/waffo"

    def ask(self, command):
        return json.loads(run(f"{command} --json --grpc-addr {self.address}"))

    def post(self, *bodies):
        for body in bodies:
            run(f"simulate --url {self.url} --body -", input=json.dumps(body))

    def count(self, column):
        return int(self.ask("groups")["groups"][0].get(column, 0))

    def catch_up(self, handler=None):
        stop = threading.Event()
        options = {"kinds": self.kinds, "concurrency": 1, "stop": stop}
        consume = Client(self.address).consume
        member = threading.Thread(target=consume, args=["ledger", handler or self.handle], kwargs=options)
        member.start()
        try:
            deadline = time.monotonic() + 60
            while self.count("lag"):
                assert time.monotonic() < deadline
                time.sleep(0.02)
        finally:
            stop.set()
            member.join()


@pytest.fixture
def shop(tmp_path, monkeypatch):
    if not BINARY.exists():
        pytest.skip("needs `cargo build`")
    monkeypatch.chdir(tmp_path)
    run("simulate --new-keys .")
    with ExitStack() as bridges:
        yield Shop(bridges)


@pytest.fixture(params=["in order", "Waffo sends backwards", "resent backwards", "redone after a bug"])
def play(request, shop):
    """Takes bodies in the order in which they happened. Waffo sends each twice."""

    def play(*bodies):
        order = reversed(bodies) if request.param == "Waffo sends backwards" else bodies
        shop.post(*(body for body in order for _ in range(2)))
        if request.param == "resent backwards":
            shop.catch_up(fail)
            for delivery in shop.ask("deliveries")["deliveries"]:
                shop.ask(f"resend {delivery['id']}")
                shop.catch_up()
        shop.catch_up()
        if request.param == "redone after a bug":
            with closing(sqlite3.connect("ledger.db")) as db:
                db.executescript("UPDATE handled SET version = 0; UPDATE payouts SET fee = 'wrong'")
            shop.ask("groups rewind ledger --to earliest")
            shop.catch_up()
        assert shop.count("failed") == 0

    return play


def test_an_order_ships_once_even_if_it_was_closed_first(play):
    waiting, paid = story("wallet-payment")
    closed = changed(waiting, orderStatus="ORDER_CLOSE")
    rebuilt = changed(paid, orderDescription="As Waffo rebuilt it")
    declined = changed(closed, acquiringOrderId="A2")
    charge = changed(story("subscription")[0], acquiringOrderId="A3")
    play(waiting, closed, paid, rebuilt, declined, charge)
    request_id = paid["result"]["paymentRequestId"]
    assert rows("SELECT request_id, amount, currency FROM shipments") == [(request_id, "150000", "IDR")]


def test_only_an_unpaid_period_is_chased_and_a_cancellation_stands(play):
    _, started, _, failed = story("failed-renewal")
    first, second = failed["result"]["paymentDetails"]
    paid = {**second, "orderStatus": "PAY_SUCCESS"}
    recovered = changed(failed, paymentDetails=[first, paid], updatedAt="2027-01-01T00:00:00.000Z")
    failed_again = changed(recovered, paymentDetails=[first, paid, {**second, "period": "3"}])
    cancelled = changed(failed_again, subscriptionStatus="USER_CANCELLED")
    play(started, failed, recovered, failed_again, cancelled)
    assert rows("SELECT substr(key, -1), unpaid FROM periods ORDER BY key") == [("1", 0), ("2", 0), ("3", 1)]
    assert rows("SELECT status FROM subscriptions") == [("USER_CANCELLED",)]


def test_a_reversal_stands_and_clears_only_a_returned_fee(play):
    paid, returned = story("payout-reversal")
    kept = changed(paid, payoutOrderId="PO1", subStatus="PARTIAL_REVERSED")
    play(paid, returned, changed(paid, payoutOrderId="PO1"), kept)
    assert rows("SELECT status, amount, fee FROM payouts ORDER BY status") == [
        ("FULL_REVERSED", "2000000", "0"),
        ("PARTIAL_REVERSED", "2000000", "0.75"),
    ]


def test_a_closed_case_is_booked_once_and_has_no_task(play):
    _, opened, review, reopened, won = story("chargeback-reopens")
    other = changed(opened, chargebackId="CB1", feeAmount="")
    lost = changed(won, chargebackId="CB1", chargebackStatus="CASE_LOST")
    play(opened, review, reopened, won, other, lost)
    assert rows("SELECT lost, fee FROM disputes ORDER BY lost") == [("0", "15.00"), ("49.90", "15.00")]
    assert rows("SELECT is_open FROM tasks") == [(0,), (0,)]


def test_a_repeat_opens_a_task_but_never_closes_one(shop):
    _, opened, review, reopened, _ = story("chargeback-reopens")
    for body, is_open in [(opened, 1), (review, 0), (reopened, 1), (review, 1)]:
        shop.post(body)
        shop.catch_up()
        assert rows("SELECT is_open FROM tasks") == [(is_open,)]


@pytest.mark.parametrize(
    ("remedy", "statuses"),
    [
        (RESET_REVISIONS + FORGET_IDS, ("USER_CANCELLED", "FULL_REVERSED")),
        (RESET_REVISIONS, ("ACTIVE", "FULL_REVERSED")),
        (FORGET_IDS, ("USER_CANCELLED", "SUCCESS")),
    ],
    ids=["both", "revisions only", "ids only"],
)
def test_the_books_come_right_after_a_restore_only_with_both_steps(shop, remedy, statuses):
    _, started, _, failed = story("failed-renewal")
    cancelled = changed(failed, subscriptionStatus="USER_CANCELLED")
    paid, returned = story("payout-reversal")
    restated = [changed(paid, remark=remark) for remark in "ab"]
    run("backup copy.db --store live.db")
    shop.post(cancelled, paid, *restated)
    shop.catch_up()

    shop.serve("copy.db")
    shop.post(started, cancelled, returned, paid, *restated)
    with closing(sqlite3.connect("ledger.db")) as db:
        db.executescript(remedy)
    shop.catch_up()
    assert rows("SELECT subscriptions.status, payouts.status FROM subscriptions, payouts") == [statuses]


def test_the_manual_quotes_the_example():
    quoted = re.findall(r"```python\n(.*?)```", (ROOT / "docs/consumers.md").read_text(), re.DOTALL)
    assert quoted
    assert [code for code in quoted if code not in LEDGER.read_text()] == []
