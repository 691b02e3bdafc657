//! What a schema's keys, titles and values are called in protobuf and Rust.
//!
//! typify and prost each choose their own identifiers, and the conversions must name both.

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};

use crate::collisions::folded;

/// The enum value that stands for any that the schemas do not list.
pub(crate) const UNKNOWN: &str = "UNKNOWN";
/// The enum value that stands for absence in protobuf.
pub(crate) const UNSPECIFIED: &str = "UNSPECIFIED";

pub(crate) fn proto_field(key: &str) -> String {
    starting_with_a_letter(key.to_snake_case(), "x")
}

pub(crate) fn proto_value(enum_name: &str, value: &str) -> String {
    format!("{}_{}", enum_name.to_shouty_snake_case(), value.to_shouty_snake_case())
}

/// The JSON name that protobuf gives a field unless told otherwise.
pub(crate) fn default_json_name(proto_field: &str) -> String {
    let mut words = proto_field.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word.to_upper_camel_case())
}

pub(crate) fn typify_field(key: &str) -> String {
    off_keywords(proto_field(key))
}

pub(crate) fn typify_variant(value: &str) -> String {
    off_keywords(starting_with_a_letter(value.to_upper_camel_case(), "X"))
}

pub(crate) fn prost_field(key: &str) -> String {
    match proto_field(key) {
        name if typify::accept_as_ident(&name) => name,
        name if ["crate", "extern", "self", "super"].contains(&name.as_str()) => name + "_",
        name => format!("r#{name}"),
    }
}

pub(crate) fn prost_variant(enum_name: &str, value: &str) -> String {
    let whole = proto_value(enum_name, value).to_upper_camel_case();
    let short = whole.strip_prefix(enum_name).filter(|rest| rest.starts_with(char::is_uppercase));
    off_keywords(short.unwrap_or(&whole).to_owned())
}

/// Whether every target language can make an identifier of a key or an enum value.
pub(crate) fn is_nameable(text: &str) -> bool {
    !folded(text).is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-. ".contains(c))
}

fn starting_with_a_letter(name: String, prefix: &str) -> String {
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) { name } else { format!("{prefix}{name}") }
}

fn off_keywords(name: String) -> String {
    if typify::accept_as_ident(&name) { name } else { name + "_" }
}
