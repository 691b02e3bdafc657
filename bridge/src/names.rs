//! What an operator may call an account or a group. Names become parts of keys, labels and URLs.

#[derive(Debug, thiserror::Error)]
#[error("the name of {0} must be 1 to 64 letters, digits, dots, hyphens or underscores")]
pub struct BadName(&'static str);

pub fn check(what: &'static str, name: &str) -> Result<(), BadName> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if (1..=64).contains(&name.len()) && name.chars().all(allowed) { Ok(()) } else { Err(BadName(what)) }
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
