//! Bodies with markers wherever the schema files say that a value is personal or secret.
//!
//! This reads the files itself, so a fault in the generator cannot hide a field from the tests.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};
use waffo_tests::{MERCHANT_ID, json_files, repository};

/// Starts every marker. The next letter is its class: `P`ersonal, `S`ecret, `B`oth or `U`ndescribed.
pub const MARKER: &str = "PLANTED";

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Sound,
    UnknownFields,
    WrongTypes,
    BrokenEmbeddedJson,
}

struct Planter {
    form: Form,
    count: usize,
}

/// Each event's schema in each form, and then bodies that no schema describes. No two share an entity.
pub fn bodies() -> Vec<String> {
    let mut planter = Planter { form: Form::Sound, count: 0 };
    let mut bodies = Vec::new();
    for file in json_files(&repository().join("schemas/events")) {
        let schema = read(&file);
        let name = &schema["properties"]["eventType"];
        let name = name.get("const").unwrap_or(&name["examples"][0]);
        assert!(name.is_string(), "no event name in {}", file.display());
        for form in [Form::Sound, Form::UnknownFields, Form::WrongTypes, Form::BrokenEmbeddedJson] {
            planter.form = form;
            let result = planter.value(&schema["properties"]["result"], &file, [false; 2]);
            bodies.push(json!({ "eventType": name, "result": result }).to_string());
        }
    }
    let mut marker = || planter.marker('U');
    let payment = r#""eventType":"PAYMENT_NOTIFICATION""#;
    let many: Map<_, _> = (0..1001).map(|n| (format!("k{n}"), json!(format!("{MARKER}U0.")))).collect();
    bodies.extend([
        format!(r#"{{"eventType":"NOVEL","result":{{"email":"{}"}}}}"#, marker()),
        format!(r#"{{{payment},"result":{{"orderStatus":"{}","orderStatus":"PAY_SUCCESS"}}}}"#, marker()),
        format!(r#"{{{payment},"result":{{"orderAmount":"{}"}},"beside":"{}"}}"#, marker(), marker()),
        format!(r#"{{{payment},"result":"{}"}}"#, marker()),
        format!(r#"{{{payment},"result":{}}}"#, Value::from(many)),
        format!(r#"["{}"]"#, marker()),
        format!("not JSON: {}", marker()),
    ]);
    bodies
}

/// The markers in `text` that are of one of `classes`.
pub fn markers(text: &str, classes: &str) -> BTreeSet<String> {
    let found = text.split(MARKER).skip(1).filter(|rest| rest.starts_with(|class| classes.contains(class)));
    found.map(|rest| rest.chars().take_while(char::is_ascii_alphanumeric).collect()).collect()
}

fn read(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).expect("a schema")).expect("JSON")
}

impl Planter {
    fn marker(&mut self, class: char) -> String {
        self.count += 1;
        format!("{MARKER}{class}{}.", self.count)
    }

    fn value(&mut self, schema: &Value, file: &Path, [personal, secret]: [bool; 2]) -> Value {
        let class = [personal || schema["x-personal"] == true, secret || schema["x-secret"] == true];
        if let Some(reference) = schema["$ref"].as_str() {
            let file = file.with_file_name(reference);
            return self.value(&read(&file), &file, class);
        }
        if let Some(inner) = schema.get("contentSchema") {
            return match self.form {
                Form::BrokenEmbeddedJson => format!("{{\"cut\":\"{}", self.marker('U')).into(),
                _ => self.value(inner, file, class).to_string().into(),
            };
        }
        match schema["type"].as_str() {
            Some("array") => json!([self.value(&schema["items"], file, class)]),
            Some("object") if schema.get("properties").is_none() => {
                json!({ "key": self.value(&schema["additionalProperties"], file, class) })
            }
            Some("object") => {
                let mut object = Map::new();
                for (key, field) in schema["properties"].as_object().expect("properties") {
                    object.insert(key.clone(), self.value(field, file, class));
                }
                if self.form == Form::UnknownFields {
                    object.insert("novel".into(), self.marker('U').into());
                }
                object.into()
            }
            _ => self.leaf(schema, class),
        }
    }

    fn leaf(&mut self, schema: &Value, class: [bool; 2]) -> Value {
        let has_role =
            |role: &str| schema["x-roles"].as_array().is_some_and(|all| all.contains(&role.into()));
        let is_text = schema["type"] == "string"
            && !["decimal", "date-time", "int32"].iter().any(|format| schema["format"] == *format)
            && schema.get("x-known-values").is_none();
        let takes_any_json = schema["x-opaque"] == true || schema.get("contentMediaType").is_some();
        match class {
            _ if self.form == Form::WrongTypes && !takes_any_json => json!([self.marker('U')]),
            // A marker is malformed there, and so is not described.
            [true, _] | [_, true] if !is_text && !takes_any_json => self.marker('U').into(),
            [true, true] => self.marker('B').into(),
            [true, false] => self.marker('P').into(),
            [false, true] => self.marker('S').into(),
            _ if has_role("merchant-id") => MERCHANT_ID.into(),
            _ if has_role("period-number") => "1".into(),
            _ if schema.get("x-id").is_some() => self.marker('-').replace(MARKER, "id").into(),
            _ => schema["x-known-values"][0]["value"].clone(),
        }
    }
}
