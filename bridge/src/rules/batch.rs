//! How much goes into one page of the log, or one message to a reader.

/// Well within the 4 MiB that stock gRPC clients accept.
const BYTES: usize = 1 << 20;

/// How many of the first `items` fit; at least one, if there are any.
pub fn fitting<T>(items: &[T], size: impl Fn(&T) -> usize) -> usize {
    let mut total = 0;
    let fits = |(index, item): &(usize, &T)| {
        total += size(item);
        *index == 0 || total <= BYTES
    };
    items.iter().enumerate().take_while(fits).count()
}
