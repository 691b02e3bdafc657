//! Adds rows up exactly, for each currency and type.

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use waffo_proto::bridge::v1::{ExportSummary, ExportTotal, Movement};

#[derive(Default)]
pub struct Totals {
    by_currency: BTreeMap<String, Currency>,
}

#[derive(Default)]
struct Currency {
    by_type: BTreeMap<String, Sum>,
    net: Sum,
}

#[derive(Default)]
struct Sum {
    amount: Option<BigDecimal>,
    movements: u64,
    unvalued: u64,
}

impl Totals {
    pub fn add(&mut self, row: &Movement) {
        // Amounts in unknown currencies cannot be added to each other.
        let value = row.currency.as_ref().and_then(|_| row.amount.as_ref()?.parse().ok());
        let currency = self.by_currency.entry(row.currency().to_owned()).or_default();
        currency.by_type.entry(row.r#type.clone()).or_default().add(value.as_ref());
        currency.net.add(value.as_ref());
    }

    pub fn into_summary(self) -> ExportSummary {
        let mut summary = ExportSummary::default();
        for (currency, Currency { by_type, net }) in self.by_currency {
            summary.movements += net.movements;
            summary.unvalued += net.unvalued;
            let net = (!currency.is_empty()).then_some((String::new(), net));
            summary.totals.extend(by_type.into_iter().chain(net).map(|(r#type, sum)| ExportTotal {
                currency: currency.clone(),
                r#type,
                amount: sum.amount.map(|amount| amount.to_plain_string()),
                movements: sum.movements,
                unvalued: sum.unvalued,
            }));
        }
        summary
    }
}

impl Sum {
    fn add(&mut self, value: Option<&BigDecimal>) {
        self.movements += 1;
        match value {
            Some(value) => *self.amount.get_or_insert_default() += value,
            None => self.unvalued += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_exact_and_leave_out_what_is_not_known() {
        let mut totals = Totals::default();
        for (currency, r#type, amount) in [
            (Some("USD"), "charge", Some("0.10")),
            (Some("USD"), "charge", Some("90071992547409931.2")),
            (Some("USD"), "refund", Some("-90071992547409931.30")),
            (Some("USD"), "refund", None),
            (None, "refund", Some("-5")),
        ] {
            let (currency, amount) = (currency.map(Into::into), amount.map(Into::into));
            totals.add(&Movement { currency, r#type: r#type.into(), amount, ..Movement::default() });
        }
        let summary = totals.into_summary();
        let line = |total: &ExportTotal| {
            format!("{} {} {} {}", total.currency, total.r#type, total.amount(), total.unvalued)
        };
        assert_eq!(
            Vec::from_iter(summary.totals.iter().map(line)),
            [
                " refund  1",
                "USD charge 90071992547409931.30 0",
                "USD refund -90071992547409931.30 1",
                "USD  0.00 1"
            ]
        );
        assert_eq!((summary.movements, summary.unvalued), (5, 2));
    }
}
