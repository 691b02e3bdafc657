"""Keeps a shop's books in `ledger.db`: the recipes of docs/consumers.md, as one consumer."""

import os
import sqlite3
from contextlib import closing

from waffo_bridge import EARLIEST, Client, Delivery, Event, payloads

# Raise it with a fix, and a rewind or a resend does the work again.
HANDLER_VERSION = 1

# Amounts are TEXT, since SQLite would turn any other type into a float. An absent one is "".
TABLES = """
CREATE TABLE IF NOT EXISTS handled (event_id TEXT PRIMARY KEY, version INTEGER);
CREATE TABLE IF NOT EXISTS shipments (key TEXT PRIMARY KEY, request_id TEXT, amount TEXT, currency TEXT);
CREATE TABLE IF NOT EXISTS subscriptions (key TEXT PRIMARY KEY, revision INTEGER, status TEXT);
CREATE TABLE IF NOT EXISTS periods (key TEXT PRIMARY KEY, revision INTEGER, order_id TEXT, unpaid INTEGER);
CREATE TABLE IF NOT EXISTS payouts (
    key TEXT PRIMARY KEY, revision INTEGER, status TEXT, amount TEXT, currency TEXT, fee TEXT, fee_currency TEXT
);
CREATE TABLE IF NOT EXISTS tasks (key TEXT PRIMARY KEY, revision INTEGER, is_open INTEGER, due TEXT);
CREATE TABLE IF NOT EXISTS disputes (
    key TEXT PRIMARY KEY, revision INTEGER, lost TEXT, currency TEXT, fee TEXT, fee_currency TEXT
);
"""

WAITING = {"UNDER_REVIEW", "ESCALATE_TO_2ND_CYCLE"}
KEPT = {"CASE_WON", "CANCELED", "SETTLED"}
LOST = {"CASE_LOST", "ACCEPTED", "EXPIRED"}


def handle(delivery: Delivery) -> None:
    event = delivery.event
    with closing(sqlite3.connect("ledger.db")) as db, db:  # Commits at the end, unless it raises.
        db.execute("BEGIN IMMEDIATE")
        seen = db.execute("SELECT version FROM handled WHERE event_id = ?", [event.id]).fetchone()
        if seen and not (delivery.replayed and seen[0] < HANDLER_VERSION):
            return
        db.execute("REPLACE INTO handled VALUES (?, ?)", [event.id, HANDLER_VERSION])
        RECIPES[event.kind](db, event)


def save(db: sqlite3.Connection, table: str, key: str, event: Event, *values: object) -> None:
    """Writes a whole row, unless a later event already has."""
    held = db.execute(f"SELECT revision FROM {table} WHERE key = ?", [key]).fetchone()
    if held is None or event.revision >= held[0]:
        db.execute(f"REPLACE INTO {table} VALUES (?, ?{', ?' * len(values)})", [key, event.revision, *values])


def on_payment(db: sqlite3.Connection, event: Event) -> None:
    payment = event.payment
    is_one_time = not payment.HasField("subscription_info")
    if event.status_changed and event.current_status == "PAY_SUCCESS" and is_one_time:
        row = [event.entity_key, payment.payment_request_id, payment.order_amount, payment.order_currency]
        db.execute("INSERT INTO shipments VALUES (?, ?, ?, ?) ON CONFLICT (key) DO NOTHING", row)


def on_subscription(db: sqlite3.Connection, event: Event) -> None:
    save(db, "subscriptions", event.entity_key, event, event.current_status)
    for period in event.changed_periods:
        unpaid = period.order_status == payloads.PERIOD_STATUS_ORDER_CLOSE
        save(db, "periods", f"{event.entity_key}/{period.period}", event, period.acquiring_order_id, unpaid)


def on_payout(db: sqlite3.Connection, event: Event) -> None:
    if event.stale:
        return
    payout = event.payout
    sent = payout.payout_amount, payout.payout_currency
    fee = "0" if payout.fee_status == payloads.FEE_STATUS_RETURNED else payout.act_fee_amount
    save(db, "payouts", event.entity_key, event, event.current_status, *sent, fee, payout.fee_currency)


def on_chargeback(db: sqlite3.Connection, event: Event) -> None:
    case, key, status = event.chargeback, event.entity_key, event.current_status
    if event.stale or (status in WAITING and event.maybe_repeat):
        return
    due = case.expiry_date_time.ToJsonString() if case.HasField("expiry_date_time") else None
    save(db, "tasks", key, event, status not in WAITING | KEPT | LOST, due)
    if status in KEPT | LOST:
        lost = case.amount if status in LOST else "0"
        save(db, "disputes", key, event, lost, case.currency, case.fee_amount, case.fee_currency)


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
