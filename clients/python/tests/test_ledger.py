"""The recipes keep right books behind a real bridge, however events are repeated, reordered and resent."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from shop import LEDGER, PAID, ROOT, UNPAID, changed, fail, rows, run, story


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
                db.executescript("UPDATE handled SET handler_version = 0; UPDATE payouts SET fee = 'wrong'")
            shop.ask("groups rewind ledger --to earliest --yes")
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
    assert rows("SELECT tier FROM periods ORDER BY key") == [(PAID,), (PAID,), (UNPAID,)]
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


def test_a_repaid_period_is_chased_no_longer(play):
    _, started, _, failed = story("failed-renewal")
    first, second = failed["result"]["paymentDetails"]
    repayments = [{"acquiringOrderId": "A9", "orderStatus": "PAY_SUCCESS"}]
    repaid = changed(failed, paymentDetails=[first, {**second, "repaymentDetails": repayments}])
    play(started, failed, repaid)
    assert rows("SELECT tier FROM periods ORDER BY key") == [(PAID,), (PAID,)]


def test_a_case_that_was_won_opens_a_task_in_its_second_round(play):
    won = changed(story("chargeback-reopens")[-1], lifeCycle="FIRST_CYCLE")
    again = changed(won, lifeCycle="SECOND_CYCLE", chargebackStatus="SECOND_CYCLE_RESPONSE_REQUIRED")
    play(won, changed(again, expiryDateTime="2026-06-01T08:00:00.000+0800"))
    assert rows("SELECT is_open, due FROM tasks") == [(1, "2026-06-01T00:00:00Z")]
    assert rows("SELECT is_open FROM conflicts") == [(0,)]


def test_a_status_that_follows_an_outcome_is_listed_for_a_person(play):
    _, paid = story("wallet-payment")
    play(paid, changed(paid, orderStatus="PAY_REVERSED", orderUpdatedAt="2027-01-01T00:00:00.000Z"))
    assert rows("SELECT is_open FROM conflicts") == [(1,)]


def test_the_manual_quotes_the_example():
    quoted = re.findall(r"```python\n(.*?)```", (ROOT / "docs/consumers.md").read_text(), re.DOTALL)
    assert quoted
    assert [code for code in quoted if code not in LEDGER.read_text()] == []


def test_history_closes_a_task_and_is_not_booked_again(shop, tmp_path):
    paid, opened, *_, lost = story("chargeback-lost")
    sent, returned = story("payout-reversal")
    shop.post(opened, sent)
    old = tmp_path / "old.jsonl"
    old.write_text("\n".join(json.dumps(body) for body in (paid, lost, returned)))
    run(f"import --unsigned {old} --grpc-addr {shop.address}")
    shop.catch_up()
    assert rows("SELECT status, is_open FROM tasks") == [("CASE_LOST", 0)]
    assert rows("SELECT * FROM disputes") == rows("SELECT * FROM shipments") == []
    assert rows("SELECT status FROM payouts") == [("SUCCESS",)]
