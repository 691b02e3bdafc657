//! Waffo's statuses in plain words and colours, worked out from what the schemas say that each means.

use maud::{Markup, html};
use waffo_schemas::{Direction, Kind, Meaning, Tier};

/// It displays as a class of the style sheet.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    Good,
    Bad,
    /// The outcome is still to come.
    Warn,
    Plain,
}

pub fn in_words(kind: &str, status: &str) -> (Tone, &'static str) {
    let Some(kind) = Kind::named(kind) else { return (Tone::Plain, "Unknown kind") };
    let (rank, means) = (kind.rank(status), |meaning| kind.means(status, meaning));
    let [succeeded, failed, waiting] = match kind.direction() {
        _ if kind.disputes().is_some() => ["", "", "Under review"],
        _ if kind.refunds().is_some() => ["Refunded", "Refund failed", "Refund under way"],
        Some(Direction::In) => ["Paid", "Not paid", "Not paid yet"],
        Some(Direction::Out) => ["Paid out", "Not paid out", "Not paid out yet"],
        None if kind.has_periods() => ["", "", "Not started yet"],
        None => ["Done", "Not done", "Not done yet"],
    };
    match rank.tier {
        _ if status.is_empty() => (Tone::Plain, "No status"),
        _ if !kind.has_outcome() => (Tone::Plain, "On file"),
        _ if rank.position.is_none() => (Tone::Plain, "Unknown status"),
        _ if means(Meaning::Succeeded) => (Tone::Good, succeeded),
        _ if means(Meaning::Lost) => (Tone::Bad, "Lost"),
        _ if means(Meaning::Reversed) => (Tone::Bad, "Reversed"),
        _ if means(Meaning::PartlyReversed) => (Tone::Bad, "Partly reversed"),
        _ if means(Meaning::AwaitsMerchant) => (Tone::Bad, "Needs your answer"),
        _ if kind.is_steady(status) => (Tone::Good, "Running"),
        Tier::Open => (Tone::Warn, waiting),
        _ if kind.disputes().is_some() => (Tone::Good, "Closed, not lost"),
        _ if kind.has_periods() => (Tone::Plain, "Ended"),
        _ => (Tone::Bad, failed),
    }
}

/// The words, and then Waffo's own spelling, which its portal shows.
pub fn badge(kind: &str, status: &str) -> Markup {
    let (tone, words) = in_words(kind, status);
    html! { span class={ "badge " (tone) } { (words) } " " code.quiet { (status) } }
}

#[cfg(test)]
mod tests {
    use super::Tone::{Bad, Good, Plain, Warn};
    use super::*;

    #[test]
    fn success_failure_and_waiting_differ_in_words_and_colour() {
        for (kind, status, expected) in [
            ("payment", "PAY_SUCCESS", (Good, "Paid")),
            ("payment", "ORDER_CLOSE", (Bad, "Not paid")),
            ("payment", "AUTHED_WAITING_CAPTURE", (Warn, "Not paid yet")),
            ("payment", "ON_HOLD", (Plain, "Unknown status")),
            ("refund", "ORDER_REFUND_FAILED", (Bad, "Refund failed")),
            ("chargeback", "ACTION_REQUIRED", (Bad, "Needs your answer")),
            ("chargeback", "CASE_WON", (Good, "Closed, not lost")),
            ("chargeback", "EXPIRED", (Bad, "Lost")),
            ("subscription", "ACTIVE", (Good, "Running")),
            ("subscription", "EXPIRED", (Plain, "Ended")),
            ("subscription_change", "SUCCESS", (Good, "Done")),
            ("payout", "FULL_REVERSED", (Bad, "Reversed")),
        ] {
            assert_eq!(in_words(kind, status), expected);
        }
    }

    #[test]
    fn every_listed_status_has_words() {
        for kind in waffo_schemas::KINDS {
            for (status, _) in kind.statuses.iter().chain(kind.sub_statuses) {
                assert!(!["", "Unknown status"].contains(&in_words(kind.name, status).1), "{status}");
            }
        }
    }
}
