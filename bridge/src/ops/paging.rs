//! Page sizes and tokens, the same for every list.

use std::str::FromStr;

use prost::Message;
use waffo_proto::bridge::v1::Event;

use crate::error::{Error, Result};
use crate::limits::{self, LARGEST_PAGE};
use crate::log::{Found, Seq};
use crate::stream::{View, present};

const DEFAULT_PAGE: usize = 50;

pub fn size(requested: u32) -> Result<usize> {
    match requested {
        0 => Ok(DEFAULT_PAGE),
        1..=LARGEST_PAGE => Ok(requested as usize),
        _ => Err(Error::invalid(format!("page_size is at most {LARGEST_PAGE}"))),
    }
}

pub fn token<T: FromStr>(text: &str) -> Result<Option<T>> {
    (!text.is_empty()).then(|| text.parse().map_err(|_| foreign_token())).transpose()
}

pub fn foreign_token() -> Error {
    Error::invalid("that page_token did not come from this list")
}

/// Cuts `items` to `limit`. If that left some out, returns the token that follows the last one kept.
pub fn finish<T>(items: &mut Vec<T>, limit: usize, token_after: impl FnOnce(&T) -> String) -> String {
    let has_more = items.len() > limit;
    items.truncate(limit);
    items.last().filter(|_| has_more).map(token_after).unwrap_or_default()
}

/// As many of the events as fit a message, and the token for the rest.
pub fn events(found: Found, view: View) -> (Vec<Event>, String) {
    let seqs: Vec<Seq> = found.events.iter().map(|event| event.cursor.seq).collect();
    let mut events: Vec<Event> = found.events.into_iter().map(|event| present::stored(event, view)).collect();
    events.truncate(limits::fitting(&events, Event::encoded_len));
    let has_more = found.has_more || events.len() < seqs.len();
    let token = seqs[..events.len()].last().filter(|_| has_more).map(Seq::to_string);
    (events, token.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_size_of_0_means_50_and_one_above_1000_is_refused() {
        assert_eq!([0, 1, 1_000].map(size), [Ok(50), Ok(1), Ok(1_000)]);
        assert_eq!(size(1_001), Err(Error::invalid("page_size is at most 1000")));
    }

    #[test]
    fn an_empty_token_is_the_first_page_and_a_foreign_one_is_an_error() {
        assert_eq!(["", "7"].map(token::<u32>), [Ok(None), Ok(Some(7))]);
        assert!(matches!(token::<u32>("shop"), Err(Error::Invalid(_))));
    }

    #[test]
    fn only_a_page_that_leaves_items_out_has_a_token() {
        for (mut items, kept, next) in [(vec![], 0, ""), (vec![7, 8], 2, ""), (vec![7, 8, 9], 2, "8")] {
            assert_eq!((finish(&mut items, 2, u8::to_string).as_str(), items.len()), (next, kept));
        }
    }
}
