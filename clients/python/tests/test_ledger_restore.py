"""The ledger ends right when the bridge is restored from a backup, and nobody touches its books."""

import os
import random
import subprocess
import sys

import pytest
from shop import LEDGER, PAID, UNPAID, changed, fail, rows, story

SEEDS = range(4)
COPIES = 3
# What each copy of `histories` comes to.
BOOKS = {
    "SELECT amount FROM shipments": [("150000",)],
    "SELECT status FROM subscriptions": [("USER_CANCELLED",)],
    "SELECT substr(key, -1), tier FROM periods": [("1", PAID), ("2", PAID), ("3", UNPAID)],
    "SELECT status, fee FROM payouts": [("FULL_REVERSED", "0")],
    "SELECT is_open FROM tasks": [(0,)],
    "SELECT lost, fee FROM disputes": [("49.90", "15.00")],
}


def histories():
    """A payment, a subscription, a payout and a chargeback, each as it happened."""
    waiting, paid = story("wallet-payment")
    _, started, _, failed = story("failed-renewal")
    first, second = failed["result"]["paymentDetails"]
    periods = [first, {**second, "orderStatus": "PAY_SUCCESS"}, {**second, "period": "3"}]
    recovered = changed(failed, paymentDetails=periods[:2], updatedAt="2027-01-01T00:00:00.000Z")
    failed_again = changed(failed, paymentDetails=periods, updatedAt="2027-02-01T00:00:00.000Z")
    cancelled = changed(failed_again, subscriptionStatus="USER_CANCELLED")
    sent, returned = story("payout-reversal")
    # The same status and time as `returned`, and so the same version.
    fee_kept = changed(returned, feeStatus="DEDUCTED", actFeeAmount="0.75")
    _, opened, review, reopened, won = story("chargeback-reopens")
    return {
        "acquiringOrderId": [waiting, paid, changed(paid, orderDescription="As Waffo rebuilt it")],
        "subscriptionId": [started, failed, recovered, failed_again, cancelled],
        "payoutOrderId": [sent, changed(sent, remark="Restated"), fee_kept, returned],
        "chargebackId": [opened, review, reopened, changed(won, chargebackStatus="CASE_LOST")],
    }


def run_through_a_restore(shop, seed, source):
    """Runs the ledger as a process of its own throughout, and returns what is wrong in its books."""
    chance = random.Random(seed)
    backed_up, lost, resent, new = [], [], [], []
    for id_field, history in histories().items():
        for copy in range(COPIES):
            bodies = [changed(body, **{id_field: f"{id_field}-{copy}"}) for body in history]
            if copy == 0:
                # The log forgets all but the last change, and nothing is resent.
                backup, restore = 0, len(bodies) - 1
            else:
                backup = chance.randrange(len(bodies) - 1)
                restore = chance.randint(backup + 2, len(bodies))
                resent += [body for body in bodies[backup:restore] if chance.random() < 2 / 3]
            backed_up += bodies[:backup]
            lost += bodies[backup:restore]
            new += bodies[restore:]
    chance.shuffle(resent)

    environment = {"WAFFO_BRIDGE_GRPC_ADDR": shop.address, "PYTHONPATH": os.pathsep.join(sys.path)}
    ledger = subprocess.Popen([sys.executable, "-c", source], env=environment)
    shop.callback(ledger.wait)
    shop.callback(ledger.kill)
    shop.post(*backed_up)
    shop.back_up()
    shop.post(*lost)
    shop.await_no_lag()
    shop.restore()
    shop.post(*resent, *new)
    shop.await_no_lag()
    assert (ledger.poll(), shop.count("failed")) == (None, 0)
    books = {query: sorted(rows(query)) for query in BOOKS}
    return {query: found for query, found in books.items() if found != sorted(BOOKS[query] * COPIES)}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_running_ledger_ends_right(new_shop, seed):
    assert run_through_a_restore(new_shop, seed, LEDGER.read_text()) == {}


def test_it_would_end_wrong_if_it_compared_revisions(new_shop):
    by_revision = LEDGER.read_text().replace("event.version", "f'{event.revision:010}'")
    wrong = run_through_a_restore(new_shop, SEEDS[0], by_revision)
    assert ("ACTIVE",) in wrong["SELECT status FROM subscriptions"]
    assert ("FULL_REVERSED", "0.75") in wrong["SELECT status, fee FROM payouts"]


def test_a_change_that_was_never_handled_counts_when_a_known_event_announces_it(shop):
    _, paid = story("wallet-payment")
    *_, failed = story("failed-renewal")
    rebuilt = [changed(paid, orderDescription="Rebuilt"), changed(failed, merchantSubscriptionId="Rebuilt")]
    shop.back_up()
    shop.post(paid, failed)
    shop.catch_up(fail)
    shop.post(*rebuilt)
    shop.catch_up()

    shop.restore()
    shop.post(*rebuilt, paid, failed)
    shop.catch_up()
    assert rows("SELECT amount FROM shipments") == [("150000",)]
    assert rows("SELECT tier FROM periods ORDER BY key") == [(PAID,), (UNPAID,)]


@pytest.mark.parametrize(
    ("lost", "afterwards", "is_open"),
    [
        ("opened review", "opened", True),
        ("opened review opened", "review", True),
        ("opened review won", "review opened review", False),
    ],
    ids=["a case reopens with lost bytes", "a deadline stands", "a closed case stays closed"],
)
def test_a_chargeback_that_comes_again_is_a_possible_repeat(shop, lost, afterwards, is_open):
    _, opened, review, _, won = story("chargeback-reopens")
    bodies = {"opened": opened, "review": review, "won": won}
    shop.back_up()
    shop.post(*map(bodies.get, lost.split()))
    shop.catch_up()

    shop.restore()
    shop.post(*map(bodies.get, afterwards.split()))
    shop.catch_up()
    assert rows("SELECT is_open FROM tasks") == [(is_open,)]
