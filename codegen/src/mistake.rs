//! What is wrong with the schemas or the lock, and where.

use std::collections::BTreeSet;
use std::fmt;

use crate::pointer;

/// A spot in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    /// For a schema, its path under `schemas/`.
    pub file: String,
    /// A JSON Pointer into the file.
    pub pointer: String,
}

impl Place {
    pub fn root(file: &str) -> Self {
        Self { file: file.to_owned(), pointer: String::new() }
    }

    pub fn child(&self, key: &str) -> Self {
        Self { file: self.file.clone(), pointer: pointer::below(&self.pointer, key) }
    }

    pub fn below(&self, pointer: &str) -> Self {
        Self { file: self.file.clone(), pointer: format!("{}{pointer}", self.pointer) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.file, self.pointer)
    }
}

/// One thing for a person to fix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Mistake {
    place: Place,
    message: String,
}

/// Every mistake of one pass, sorted by place.
#[derive(Clone, Debug, Default)]
pub struct Mistakes(BTreeSet<Mistake>);

impl Mistakes {
    pub(crate) fn add(&mut self, place: &Place, message: impl Into<String>) {
        self.0.insert(Mistake { place: place.clone(), message: message.into() });
    }

    /// `value`, if nothing was wrong.
    pub(crate) fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to fix (see docs/schemas.md):", self.0.len())?;
        self.0.iter().try_for_each(|mistake| write!(f, "\n  {}: {}", mistake.place, mistake.message))
    }
}

impl std::error::Error for Mistakes {}
