"""Money, exactly."""

import re
from decimal import Decimal

# Decimal itself would also take "NaN", "-1", "1e3" and "1_000".
_PLAIN_DECIMAL = re.compile(r"[0-9]+(\.[0-9]+)?")


def amount(text: str) -> Decimal | None:
    """Reads an amount field, such as `event.payment.order_amount`. An absent one is None, never zero."""
    if text == "":
        return None
    if not _PLAIN_DECIMAL.fullmatch(text):
        raise ValueError("not an amount: expected plain decimal text")
    return Decimal(text)
