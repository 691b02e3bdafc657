//! Checks a normalised body against its kind's closed view, and says which values are at fault.

use std::collections::HashMap;
use std::sync::OnceLock;

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::Location;
use serde_json::Value;

use crate::shape::Kind;
use crate::{FindingKind, KINDS, scalar};

/// What is wrong, by JSON Pointer.
pub(crate) type Faults = HashMap<String, FindingKind>;

pub(crate) fn faults(kind: &Kind, body: &Value) -> Faults {
    let (validator, mut faults) = (validator(kind), Faults::new());
    if validator.is_valid(body) {
        return faults;
    }
    let mut add = |at: &Location, fault| {
        // A value of the wrong type is not in its enum either, and the type is what to report.
        let known = faults.entry(at.as_str().to_owned()).or_insert(fault);
        if fault == FindingKind::WrongType {
            *known = fault;
        }
    };
    for error in validator.iter_errors(body) {
        let at = error.instance_path();
        match error.kind() {
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                unexpected.iter().for_each(|key| add(&at.join(key), FindingKind::UnknownField));
            }
            ValidationErrorKind::Required { property } => {
                add(&at.join(property.as_str().unwrap_or_default()), FindingKind::MissingField);
            }
            ValidationErrorKind::Enum { .. } => add(at, FindingKind::UnknownEnumValue),
            ValidationErrorKind::Format { .. } => add(at, FindingKind::WrongFormat),
            _ => add(at, FindingKind::WrongType),
        }
    }
    faults
}

fn validator(kind: &Kind) -> &'static Validator {
    static VALIDATORS: OnceLock<HashMap<&str, Validator>> = OnceLock::new();
    &VALIDATORS.get_or_init(|| KINDS.iter().map(|kind| (kind.name, compile(kind))).collect())[kind.name]
}

fn compile(kind: &Kind) -> Validator {
    jsonschema::draft202012::options()
        .should_validate_formats(true)
        .with_format("decimal", scalar::is_decimal)
        .with_format("int32", |text| scalar::integer(text).is_some())
        .with_format("date-time", |text| scalar::time(text).is_some())
        .build(&serde_json::from_str(kind.closed_view).expect("the generator writes JSON"))
        .expect("the generator writes a valid schema")
}
