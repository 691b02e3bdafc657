//! Copies a body into a `Value` as the shape tables direct, leaving out the values that are at fault.
//!
//! Embedded JSON is opened, `null` and `""` are dropped, and numbers become their text. A first walk, with no
//! faults, gives the validator its input. Only if that finds any does a second walk lift them into findings.

use serde_json::{Map, Value};

use crate::document::Document;
use crate::raw::{Member, Raw, Text, Type};
use crate::shape::{Object, Shape};
use crate::validate::Faults;
use crate::{Finding, FindingKind, MAX_FINDINGS, scalar};

/// The spelling of each generated enum's `Unknown`.
const UNKNOWN_VALUE: &str = "UNKNOWN";

/// The normalised body, and its findings in the order met. These stop at one more than the limit.
pub(crate) fn normalise(body: Raw<'_>, shape: Shape, faults: &Faults) -> (Value, Vec<Finding>) {
    let mut walk = Walk::new(faults);
    (walk.value(body, Some(shape)).unwrap_or_default(), walk.findings)
}

/// The findings of an object that no schema describes: one for each key but `except`.
pub(crate) fn undescribed(body: Raw<'_>, except: &str) -> Vec<Finding> {
    let no_faults = Faults::new();
    let mut walk = Walk::new(&no_faults);
    for member in body.members() {
        walk.at_key(&member.key.text, |walk| {
            walk.check_key(&member);
            if counts(&member) && member.key.text != except {
                walk.report(FindingKind::UnknownField, member.value.json());
            }
        });
    }
    walk.findings
}

struct Walk<'a> {
    faults: &'a Faults,
    pointer: String,
    /// Which steps of the pointer are array indexes, by where their slashes are.
    indexes: Vec<usize>,
    findings: Vec<Finding>,
}

impl<'faults> Walk<'faults> {
    fn new(faults: &'faults Faults) -> Self {
        Self { faults, pointer: String::with_capacity(64), indexes: Vec::new(), findings: Vec::new() }
    }

    /// `shape` is `None` for a key that the schemas do not have.
    fn value(&mut self, raw: Raw<'_>, shape: Option<Shape>) -> Option<Value> {
        if let Some(&fault) = self.faults.get(&self.pointer).filter(|_| !self.is_missing()) {
            self.report(fault, raw.json());
            return (fault == FindingKind::UnknownEnumValue).then(|| UNKNOWN_VALUE.into());
        }
        let Some(shape) = shape else { return Some(Value::Null) };
        Some(match (shape, raw.json_type()) {
            (Shape::Object(object), Type::Object) => self.object(raw, Some(object)),
            (Shape::Map, Type::Object) => self.object(raw, None),
            (Shape::Array(item), Type::Array) => self.array(raw, *item),
            (Shape::Embedded(inner), Type::Object) => return self.value(raw, Some(*inner)),
            (Shape::Embedded(inner), Type::String) => return self.embedded(raw, *inner),
            (Shape::Boolean, Type::Boolean) => Value::Bool(raw.json() == "true"),
            (Shape::JsonText, Type::Object | Type::Array | Type::Boolean) => raw.json().into(),
            (Shape::Integer { .. }, Type::String | Type::Number) => {
                let text = self.text(raw)?.text;
                scalar::integer(&text).map_or_else(|| text.into(), Value::from)
            }
            (
                Shape::Text | Shape::JsonText | Shape::Amount { .. } | Shape::Time | Shape::Enum(_),
                Type::String | Type::Number,
            ) => self.text(raw)?.text.into(),
            // No shape allows null, so it stands in for a value of the wrong type, however large that is.
            _ => Value::Null,
        })
    }

    /// `object` is `None` for a map.
    fn object(&mut self, raw: Raw<'_>, object: Option<&Object>) -> Value {
        let members = raw.members();
        let mut values = Map::with_capacity(members.len());
        for member in members {
            let key = &member.key.text;
            let value = self.at_key(key, |walk| {
                walk.check_key(&member);
                if !counts(&member) {
                    return None;
                }
                let shape =
                    object.map_or(Some(Shape::Text), |object| object.field(key).map(|field| field.shape));
                walk.value(member.value, shape)
            });
            if let Some(value) = value {
                values.insert(member.key.text.into_owned(), value);
            }
        }
        if let Some(object) = object.filter(|_| !self.faults.is_empty()) {
            for field in object.fields {
                self.at_key(field.key, |walk| {
                    walk.is_missing().then(|| walk.report(FindingKind::MissingField, ""))
                });
            }
        }
        Value::Object(values)
    }

    fn array(&mut self, raw: Raw<'_>, item: Shape) -> Value {
        self.indexes.push(self.pointer.len());
        let items = (raw.items().enumerate())
            .filter_map(|(index, each)| self.within(&index.to_string(), |walk| walk.value(each, Some(item))))
            .collect();
        self.indexes.pop();
        Value::Array(items)
    }

    fn embedded(&mut self, raw: Raw<'_>, inner: Shape) -> Option<Value> {
        let string = self.text(raw)?;
        let document = Document::parse(&string.text);
        match document.as_ref().map(Raw::root) {
            Some(content) if content.json_type() == Type::Object => self.value(content, Some(inner)),
            Some(content) if content.json_type() == Type::Null => None,
            _ => {
                self.report(FindingKind::BrokenEmbeddedJson, raw.json());
                None
            }
        }
    }

    fn text<'a>(&mut self, raw: Raw<'a>) -> Option<Text<'a>> {
        raw.text().inspect(|text| {
            if text.damaged {
                self.report(FindingKind::DamagedText, raw.json());
            }
        })
    }

    fn check_key(&mut self, member: &Member<'_>) {
        if member.key.damaged {
            self.report(FindingKind::DamagedText, member.raw_key.json());
        }
        if member.shadowed {
            self.report(FindingKind::DuplicateKey, member.value.json());
        }
    }

    fn is_missing(&self) -> bool {
        self.faults.get(&self.pointer) == Some(&FindingKind::MissingField)
    }

    fn at_key<T>(&mut self, key: &str, visit: impl FnOnce(&mut Self) -> T) -> T {
        if key.bytes().any(|byte| byte == b'~' || byte == b'/') {
            return self.within(&key.replace('~', "~0").replace('/', "~1"), visit);
        }
        self.within(key, visit)
    }

    fn within<T>(&mut self, step: &str, visit: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.pointer.len();
        self.pointer.push('/');
        self.pointer.push_str(step);
        let outcome = visit(self);
        self.pointer.truncate(length);
        outcome
    }

    /// The pointer, with `*` for each array index.
    fn folded_pointer(&self) -> String {
        let mut folded = String::with_capacity(self.pointer.len());
        for ((slash, _), step) in self.pointer.match_indices('/').zip(self.pointer.split('/').skip(1)) {
            folded.extend(["/", if self.indexes.contains(&slash) { "*" } else { step }]);
        }
        folded
    }

    fn report(&mut self, kind: FindingKind, value_json: &str) {
        if self.findings.len() <= MAX_FINDINGS {
            let (pointer, folded_pointer) = (self.pointer.clone(), self.folded_pointer());
            self.findings.push(Finding { kind, pointer, value_json: value_json.to_owned(), folded_pointer });
        }
    }
}

/// Whether a member gives its key a value.
fn counts(member: &Member<'_>) -> bool {
    !member.shadowed && !member.value.is_absent()
}
