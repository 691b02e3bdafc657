//! What a body holds that its typed payload cannot.

/// A body with more findings than this has one of kind [`FindingKind::TooMany`] instead.
pub const MAX_FINDINGS: usize = 1_000;

/// One way in which a body departs from the schemas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: FindingKind,
    /// A JSON Pointer from the root of the body. It runs through embedded JSON as if that were open.
    pub pointer: String,
    /// The value exactly as it was sent, or empty when there is none.
    pub value_json: String,
    /// `pointer`, with `*` for each array index.
    pub folded_pointer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum FindingKind {
    UnknownField,
    /// The field holds its enum's `Unknown`.
    UnknownEnumValue,
    WrongType,
    /// An amount, integer or time that cannot be read.
    WrongFormat,
    MissingField,
    /// A string that should hold a JSON object and does not.
    BrokenEmbeddedJson,
    UnknownEventType,
    /// Not a JSON object with an `eventType`. A body that is not JSON is given as one JSON string.
    NotANotification,
    /// The last value of a repeated key counts; the finding holds an earlier one.
    DuplicateKey,
    /// Half a surrogate pair or, at the root, bytes that are not UTF-8. Each became U+FFFD.
    DamagedText,
    /// Stands for more than [`MAX_FINDINGS`] findings, and holds the whole body.
    TooMany,
}

impl FindingKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Finding {
    /// A finding at a pointer that has no array index.
    pub(crate) fn new(kind: FindingKind, pointer: &str, value_json: &str) -> Self {
        let (pointer, value_json) = (pointer.to_owned(), value_json.to_owned());
        Self { kind, folded_pointer: pointer.clone(), pointer, value_json }
    }
}
