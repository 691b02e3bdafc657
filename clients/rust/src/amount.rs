//! Exact arithmetic on money.

use bigdecimal::BigDecimal;
use waffo_schemas::Amount;
pub use waffo_schemas::NotAnAmount;

/// Reads an amount field exactly, as in `amount(&payment.order_amount)`. An absent amount is `None`, never zero.
pub fn amount(field: &Option<String>) -> Result<Option<BigDecimal>, NotAnAmount> {
    // `BigDecimal` alone would also take signs and exponents.
    let read = |text: &str| text.parse::<Amount>()?.as_str().parse().map_err(|_| NotAnAmount);
    field.as_deref().map(read).transpose()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn it_takes_what_every_client_takes() {
        let cases: Value = serde_json::from_str(include_str!("../../conformance/amounts.json")).unwrap();
        for (text, value) in cases["accepted"].as_object().unwrap() {
            assert_eq!(amount(&Some(text.clone())).unwrap().unwrap().to_plain_string(), *value);
        }
        for text in cases["refused"].as_array().unwrap() {
            assert_eq!(amount(&text.as_str().map(str::to_owned)), Err(NotAnAmount), "{text}");
        }
        assert_eq!(amount(&None), Ok(None));
    }
}
