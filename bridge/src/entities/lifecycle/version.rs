//! `Event.version`: text that sorts, byte by byte, as an entity's states do.
//!
//! It is made from the state, and counts nothing, so a restored log gives the same state the same version.
//! Consumers store these, so the form is frozen. A round is one digit.

use waffo_schemas::Rank;

use super::state::Micros;

/// The version of an entity that has no status yet.
pub const STATELESS: &str = "1";
/// Two unlisted statuses that differ only beyond this many bytes are told apart by [`above`].
const SPELLING_BYTES: usize = 32;

/// The version of a state, for a kind that has an update time.
pub fn of_state(round: u32, rank: Rank, update_time: Option<Micros>, status: &str) -> String {
    let position = match rank.position {
        Some(position) => format!("{:03}", position + 1),
        None => format!("000.{}", hex::encode(&status.as_bytes()[..status.len().min(SPELLING_BYTES)])),
    };
    format!("{round}.{}.{}.{position}", rank.tier as u8, sortable(update_time.unwrap_or(Micros::MIN)))
}

/// The version for a kind with no update time, which uses the time of receipt. The tier comes first, so an
/// open status that is resent after a restore stays below an outcome that a consumer already has.
pub fn of_change(round: u32, rank: Rank, received_at: Micros) -> String {
    format!("{round}.{}.{}", rank.tier as u8, sortable(received_at))
}

/// For an event stored in format 1, which had no versions. These sort below all others.
pub fn of_format_1(revision: u32) -> String {
    format!("0.{revision:010}")
}

/// `version` if it is above `held`, and otherwise a version slightly above `held`, since versions must not
/// fall. They could after a schema edit reorders statuses, or an answer to an inquiry reopens a case within
/// its round.
pub fn above(held: &str, version: String) -> String {
    if *version > *held { version } else { format!("{held}+") }
}

fn sortable(time: Micros) -> String {
    format!("{:016x}", time.abs_diff(Micros::MIN))
}

#[cfg(test)]
mod tests {
    use waffo_schemas::Tier::{Final, Open};

    use super::*;

    #[test]
    fn versions_sort_by_round_then_tier_then_time_then_position_then_spelling() {
        let state = |tier, time, position, status| of_state(1, Rank { tier, position }, time, status);
        let rising = [
            of_format_1(9),
            of_format_1(10),
            STATELESS.to_owned(),
            state(Open, None, Some(5), "UNDATED"),
            state(Open, Some(-1), Some(5), "BEFORE_1970"),
            state(Open, Some(15), None, "A"),
            state(Open, Some(15), None, "AÉ"),
            state(Open, Some(15), None, "B"),
            state(Open, Some(15), Some(0), "A"),
            state(Open, Some(15), Some(9), "A"),
            state(Open, Some(16), Some(0), "A"),
            state(Final, None, Some(0), "A"),
            of_state(2, Rank { tier: Open, position: None }, None, "A"),
        ];
        assert!(rising.is_sorted_by(|a, b| a < b) && rising.concat().is_ascii(), "{rising:#?}");
    }

    #[test]
    fn a_change_rises_even_where_a_schema_edit_has_reordered_the_statuses() {
        let state =
            |time, position| of_state(1, Rank { tier: Open, position: Some(position) }, Some(time), "A");
        let nudged = above(&state(1, 4), state(1, 2));
        assert!(state(1, 4) < nudged && nudged < state(1, 5));
        assert_eq!(above(&nudged, state(2, 0)), state(2, 0));
    }
}
