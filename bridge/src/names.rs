//! What an operator may call an account or a group. Names become parts of keys, labels and URLs.

use std::collections::BTreeSet;

const LONGEST: usize = 64;

#[derive(Debug, thiserror::Error)]
#[error("the name of {0} must be 1 to {LONGEST} letters, digits, dots, hyphens or underscores")]
pub struct BadName(&'static str);

pub fn check(what: &'static str, name: &str) -> Result<(), BadName> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if (1..=LONGEST).contains(&name.len()) && name.chars().all(allowed) { Ok(()) } else { Err(BadName(what)) }
}

#[derive(Debug, thiserror::Error)]
#[error("there is no {what} {name:?}; the {what}s are {known}")]
pub struct UnknownName {
    what: String,
    name: String,
    known: String,
}

/// As much of a caller's text as an error repeats, since it may be of any length.
pub fn abridged(name: &str) -> String {
    name.chars().take(LONGEST).collect()
}

/// Fails at the first of `chosen` that is not `known`.
pub fn check_known(
    what: &str,
    chosen: &BTreeSet<String>,
    known: BTreeSet<String>,
) -> Result<(), UnknownName> {
    let Some(name) = chosen.difference(&known).next() else { return Ok(()) };
    Err(UnknownName { what: what.to_owned(), name: abridged(name), known: Vec::from_iter(known).join(", ") })
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn a_name_is_1_to_64_letters_digits_dots_hyphens_or_underscores() {
        for name in ["a", "Shop-2.eu_west", &"n".repeat(64)] {
            assert!(check("a group", name).is_ok(), "{name:?}");
        }
        // A slash, a colon and a comma are the separators in keys, delivery ids and stored lists.
        for name in ["", "a/b", "a:b", "a,b", "a b", "shop\n", "café", &"n".repeat(65)] {
            let refusal = check("a group", name).unwrap_err().to_string();
            assert!(refusal.starts_with("the name of a group must be"), "{name:?}");
        }
    }
}
