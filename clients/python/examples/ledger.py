"""Keeps a shop's books in `ledger.db`: the recipes of docs/consumers.md, as one consumer.

Its token needs the scopes `read` and `consume`.
"""

import os
import sqlite3
from contextlib import closing

from waffo_bridge import EARLIEST, Client, Delivery, Event, payloads

# Raise it with a fix, and a rewind or a resend does the work again.
HANDLER_VERSION = 1

# Amounts are TEXT, since SQLite would turn any other type into a float. An absent one is "".
TABLES = """
CREATE TABLE IF NOT EXISTS handled (event_id TEXT PRIMARY KEY, cursor TEXT, handler_version INTEGER);
CREATE TABLE IF NOT EXISTS shipments (key TEXT PRIMARY KEY, request_id TEXT, amount TEXT, currency TEXT);
CREATE TABLE IF NOT EXISTS subscriptions (key TEXT PRIMARY KEY, version TEXT, status TEXT);
CREATE TABLE IF NOT EXISTS periods (key TEXT PRIMARY KEY, tier INTEGER, order_id TEXT);
CREATE TABLE IF NOT EXISTS payouts (
    key TEXT PRIMARY KEY, version TEXT, status TEXT, amount TEXT, currency TEXT, fee TEXT, fee_currency TEXT
);
CREATE TABLE IF NOT EXISTS tasks (key TEXT PRIMARY KEY, version TEXT, status TEXT, is_open INTEGER, due TEXT);
CREATE TABLE IF NOT EXISTS disputes (
    key TEXT PRIMARY KEY, version TEXT, lost TEXT, currency TEXT, fee TEXT, fee_currency TEXT
);
CREATE TABLE IF NOT EXISTS conflicts (key TEXT PRIMARY KEY, is_open INTEGER, noted_at INTEGER);
"""

OPEN, UNPAID, PAID = range(3)
PERIOD_TIERS = {payloads.PERIOD_STATUS_ORDER_CLOSE: UNPAID, payloads.PERIOD_STATUS_PAY_SUCCESS: PAID}
ORDER_PAID = payloads.PERIOD_ORDER_STATUS_PAY_SUCCESS

WAITING = {"UNDER_REVIEW", "ESCALATE_TO_2ND_CYCLE"}
KEPT = {"CASE_WON", "CANCELED", "SETTLED"}
LOST = {"CASE_LOST", "ACCEPTED", "EXPIRED"}


def handle(delivery: Delivery) -> None:
    event = delivery.event
    with closing(sqlite3.connect("ledger.db")) as db, db:  # Commits at the end, unless it raises.
        db.execute("BEGIN IMMEDIATE")
        found = db.execute("SELECT cursor, handler_version FROM handled WHERE event_id = ?", [event.id])
        if seen := found.fetchone():
            cursor, handler_version = seen
            if cursor != event.cursor:  # A restore lost it, so the bridge took these bytes for new.
                event.maybe_repeat = True
            elif not (delivery.replayed and handler_version < HANDLER_VERSION):
                return
        db.execute("REPLACE INTO handled VALUES (?, ?, ?)", [event.id, event.cursor, HANDLER_VERSION])
        RECIPES[event.kind](db, event)
        note_conflict(db, event)


def save(db: sqlite3.Connection, table: str, event: Event, *values: object) -> None:
    """Writes the entity's whole row, unless that holds a later state."""
    key, version = event.entity_key, event.version
    held = db.execute(f"SELECT version FROM {table} WHERE key = ?", [key]).fetchone()
    if held is None or version > held[0] or (version == held[0] and not event.maybe_repeat):
        db.execute(f"REPLACE INTO {table} VALUES (?, ?{', ?' * len(values)})", [key, version, *values])


def on_payment(db: sqlite3.Connection, event: Event) -> None:
    payment = event.payment
    is_one_time = not payment.HasField("subscription_info")
    if event.status_changed and event.current_status == "PAY_SUCCESS" and is_one_time:
        row = [event.entity_key, payment.payment_request_id, payment.order_amount, payment.order_currency]
        db.execute("INSERT INTO shipments VALUES (?, ?, ?, ?) ON CONFLICT (key) DO NOTHING", row)


def on_subscription(db: sqlite3.Connection, event: Event) -> None:
    save(db, "subscriptions", event, event.current_status)
    for period in event.changed_periods:
        key, tier = f"{event.entity_key}/{period.period}", PERIOD_TIERS.get(period.order_status, OPEN)
        if any(repayment.order_status == ORDER_PAID for repayment in period.repayment_details):
            tier = PAID
        held = db.execute("SELECT tier FROM periods WHERE key = ?", [key]).fetchone()
        if held is None or tier >= held[0]:
            db.execute("REPLACE INTO periods VALUES (?, ?, ?)", [key, tier, period.acquiring_order_id])


def on_payout(db: sqlite3.Connection, event: Event) -> None:
    if event.stale or event.history:
        return
    payout = event.payout
    sent = payout.payout_amount, payout.payout_currency
    fee = "0" if payout.fee_status == payloads.FEE_STATUS_RETURNED else payout.act_fee_amount
    save(db, "payouts", event, event.current_status, *sent, fee, payout.fee_currency)


def on_chargeback(db: sqlite3.Connection, event: Event) -> None:
    case, status = event.chargeback, event.current_status
    if event.stale or (event.maybe_repeat and status in WAITING):
        return
    due = case.expiry_date_time.ToJsonString() if case.HasField("expiry_date_time") else None
    save(db, "tasks", event, status, status not in WAITING | KEPT | LOST, due)
    if status in KEPT | LOST and not event.history:
        lost = case.amount if status in LOST else "0"
        save(db, "disputes", event, lost, case.currency, case.fee_amount, case.fee_currency)


def note_conflict(db: sqlite3.Connection, event: Event) -> None:
    """Goes by the time of receipt, since a conflict can begin or end with no change of state."""
    row = [event.entity_key, event.conflict, event.receive_time.ToMicroseconds()]
    db.execute(
        """INSERT INTO conflicts VALUES (?1, ?2, ?3)
           ON CONFLICT (key) DO UPDATE SET is_open = ?2, noted_at = ?3 WHERE noted_at <= ?3""",
        row,
    )


RECIPES = {
    "payment": on_payment,
    "subscription": on_subscription,
    "payout": on_payout,
    "chargeback": on_chargeback,
}

if __name__ == "__main__":
    with closing(sqlite3.connect("ledger.db")) as ledger:
        ledger.executescript(TABLES)
    address = os.getenv("WAFFO_BRIDGE_GRPC_ADDR", "127.0.0.1:50051")
    client = Client(address, token=os.getenv("WAFFO_BRIDGE_TOKEN"))
    # SQLite takes one writer at a time.
    client.consume("ledger", handle, start=EARLIEST, kinds=list(RECIPES), concurrency=1)
