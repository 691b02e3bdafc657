//! The sizes and schedules that the bridge and its commands must agree on.

use crate::clock::{MINUTE, Span};

/// The most bytes in a webhook, or in an answer to an inquiry.
pub const LARGEST_BODY: usize = 8 << 20;
/// Rows in one page of any list.
pub const LARGEST_PAGE: u32 = 1_000;
/// Ids in one request to resend, as in Waffo's portal, or to dismiss.
pub const MOST_RESENT: usize = 50;
/// A list counts its matches no further than one past this, so that a page costs the same at any size.
pub const MOST_COUNTED: u64 = 10_000;
/// An event's id is shown, and found, by this many of its first digits.
pub const SHORT_EVENT_ID: usize = 12;
/// Rows in one request to import. They share a transaction, which intake waits for.
pub const MOST_IMPORTED: usize = 500;
/// How long Waffo waits after each failed attempt but the last.
pub const WAFFO_RETRY_WAITS: [Span; 7] = [
    Span::seconds(30),
    MINUTE,
    Span::minutes(4),
    Span::minutes(30),
    Span::hours(4),
    Span::hours(8),
    Span::hours(8),
];

/// The bytes in one page of the log, or one message to a reader: well within the 4 MiB that gRPC clients
/// accept.
const PAGE_BYTES: usize = 1 << 20;

/// How many of the first `items` fit a page; at least one, if there are any.
pub fn fitting<T>(items: &[T], size: impl Fn(&T) -> usize) -> usize {
    let mut total = 0;
    let fits = |(index, item): &(usize, &T)| {
        total += size(item);
        *index == 0 || total <= PAGE_BYTES
    };
    items.iter().enumerate().take_while(fits).count()
}

/// Takes rows' keys and sizes, and gives the keys of the first that fit a page.
pub fn fitting_keys<K: Copy>(sizes: &[(K, u32)]) -> Vec<K> {
    let count = fitting(sizes, |(_, size)| *size as usize);
    sizes[..count].iter().map(|(key, _)| *key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1024 * 1024;

    #[test]
    fn a_page_takes_items_in_order_up_to_a_mebibyte_and_always_takes_one() {
        let count = |sizes: &[usize]| fitting(sizes, |size| *size);
        assert_eq!(count(&[]), 0);
        assert_eq!(count(&[MIB - 1, 1, 1]), 2);
        assert_eq!(count(&[1, MIB, 1]), 1);
        assert_eq!(count(&[8 * MIB, 0]), 1);
        assert_eq!(fitting_keys(&[('a', 500_000), ('b', 500_000), ('c', 500_000)]), ['a', 'b']);
    }
}
