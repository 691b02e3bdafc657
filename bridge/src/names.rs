//! What an operator may call an account or a group. Names become parts of keys, labels and URLs.

#[derive(Debug, thiserror::Error)]
#[error("the name of {0} must be 1 to 64 letters, digits, dots, hyphens or underscores")]
pub struct BadName(&'static str);

pub fn check(what: &'static str, name: &str) -> Result<(), BadName> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if (1..=64).contains(&name.len()) && name.chars().all(allowed) { Ok(()) } else { Err(BadName(what)) }
}
