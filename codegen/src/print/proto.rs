//! The `.proto` text. The lock decides what is declared, and the model describes what is still in use.

use heck::ToUpperCamelCase;

use super::{NOTICE, meaning, sent_as};
use crate::lock::Numbered;
use crate::model::{Enum, Field, Object, Shape};
use crate::{Lock, Model, names};

// Every language option is derived from these three, and changing one breaks that language's clients.
const PACKAGE: &str = "waffo.events.v1";
const GO_ROOT: &str = "github.com/waffo-bridge/waffo-bridge/clients/go/gen";
const JAVA_ROOT: &str = "dev.waffobridge";

const WIDTH: usize = 100;
const RETIRED: &str = "No longer in the schemas, and never set.";

/// All payload messages and enums. They share one file because moving a message breaks clients.
pub fn payloads_proto(model: &Model, lock: &Lock) -> String {
    let mut blocks = vec![
        format!("// {NOTICE}\n"),
        "syntax = \"proto3\";\n".to_owned(),
        comment(
            "",
            "The payloads of Waffo's notifications. A field is unset when Waffo left it out, sent null or an \
             empty string, or sent a value that could not be read, which the event then reports as a finding.",
        ) + &format!("package {PACKAGE};\n"),
    ];
    let mut types = lock.messages.values().flat_map(|fields| fields.locked.values());
    if types.any(|entry| entry.proto_type.ends_with("google.protobuf.Timestamp")) {
        blocks.push("import \"google/protobuf/timestamp.proto\";\n".to_owned());
    }
    blocks.push(language_options());

    let is_payload = |name: &str| lock.kinds.locked.values().any(|entry| entry.proto_type == name);
    let mut messages: Vec<_> = lock.messages.iter().collect();
    messages.sort_by_key(|(name, _)| !is_payload(name));
    blocks.extend(messages.into_iter().map(|(name, fields)| message(name, fields, model.objects.get(name))));
    blocks.extend(lock.enums.iter().map(|(name, values)| enumeration(name, values, model.enums.get(name))));
    blocks.join("\n")
}

/// The `oneof` of `Event`, indented to sit in that message.
pub fn oneof(model: &Model, lock: &Lock) -> String {
    let mut text =
        comment("  ", "The typed body, in the member that `kind` names. Unset for the kind `unknown`.");
    text += "  oneof payload {\n";
    for (name, entry) in lock.kinds.by_number() {
        let declaration = format!("{PACKAGE}.{} {name} = {}", entry.proto_type, entry.number);
        text += &member(
            "    ",
            model.kinds.get(name).map_or(Usage::Retired, |kind| Usage::Current(sent_as(kind))),
            &declaration,
            None,
        );
    }
    text + "  }\n"
}

fn language_options() -> String {
    let parts: Vec<&str> = PACKAGE.split('.').collect();
    let capitalised: Vec<String> = parts.iter().map(|part| part.to_upper_camel_case()).collect();
    let options = [
        ("csharp_namespace", format!("{:?}", capitalised.join("."))),
        ("go_package", format!("\"{GO_ROOT}/{};{}\"", parts.join("/"), parts[1..].concat())),
        ("java_multiple_files", "true".to_owned()),
        ("java_outer_classname", "\"PayloadsProto\"".to_owned()),
        ("java_package", format!("\"{JAVA_ROOT}.{}\"", parts[1..].join("."))),
        ("php_namespace", format!("{:?}", capitalised.join("\\"))),
        ("ruby_package", format!("{:?}", capitalised.join("::"))),
    ];
    options.map(|(name, value)| format!("option {name} = {value};\n")).concat()
}

fn message(name: &str, fields: &Numbered, object: Option<&Object>) -> String {
    let current = object.map_or(&[][..], |object| &object.fields);
    let members = fields.by_number().into_iter().map(|(key, entry)| {
        let field = current.iter().find(|field| field.published_key() == key);
        let name = names::proto_field(key);
        let json_name = (names::default_json_name(&name) != key).then(|| format!("json_name = \"{key}\""));
        let declaration = format!("{} {name} = {}", entry.proto_type, entry.number);
        let waffo_key = if entry.version_of.is_empty() { key } else { &entry.version_of };
        let usage = match (field, current.iter().find(|field| field.key == waffo_key)) {
            (Some(field), _) => Usage::Current(describe(field)),
            (None, Some(successor)) => Usage::ReplacedBy(names::proto_field(&successor.published_key())),
            (None, None) => Usage::Retired,
        };
        member("  ", usage, &declaration, json_name)
    });
    block("message", name, object.map(|object| &object.description), members)
}

fn enumeration(name: &str, values: &Numbered, known: Option<&Enum>) -> String {
    let added = [
        (names::UNSPECIFIED, 0, "Absent."),
        (names::UNKNOWN, 1, "A value that the schemas do not list. Its text is in the event's findings."),
    ];
    let added = added.map(|(value, number, description)| (value, number, Some(description.to_owned())));
    let locked = values.by_number().into_iter().map(|(value, entry)| {
        let listed = known.and_then(|known| known.values.iter().find(|listed| listed.value == value));
        (value, entry.number, listed.map(|listed| listed.description.clone()))
    });
    let members = added.into_iter().chain(locked).map(|(value, number, description)| {
        member(
            "  ",
            description.map_or(Usage::Retired, Usage::Current),
            &format!("{} = {number}", names::proto_value(name, value)),
            None,
        )
    });
    block("enum", name, known.map(|known| &known.description), members)
}

fn describe(field: &Field) -> String {
    let mut text = meaning(field);
    let notes = [
        (matches!(field.shape.core(), Shape::Amount { .. }), " Decimal text."),
        (field.personal, " Personal."),
        (field.secret, " Secret."),
    ];
    text.extend(notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| *note));
    text
}

/// A message or an enum, deprecated if it has no description.
fn block(
    keyword: &str,
    name: &str,
    description: Option<&String>,
    members: impl Iterator<Item = String>,
) -> String {
    let deprecation = description.is_none().then(|| "  option deprecated = true;\n".to_owned());
    let body: String = deprecation.into_iter().chain(members).collect();
    let head = comment("", description.map_or(RETIRED, String::as_str));
    if body.is_empty() {
        format!("{head}{keyword} {name} {{}}\n")
    } else {
        format!("{head}{keyword} {name} {{\n{body}}}\n")
    }
}

/// Whether a locked field or enum value is still set.
enum Usage {
    /// With its description.
    Current(String),
    /// With the name of the field that has its new type.
    ReplacedBy(String),
    Retired,
}

/// A field or an enum value, deprecated unless it is current.
fn member(indent: &str, usage: Usage, declaration: &str, option: Option<String>) -> String {
    let deprecation = (!matches!(usage, Usage::Current(_))).then(|| "deprecated = true".to_owned());
    let options: Vec<_> = deprecation.into_iter().chain(option).collect();
    let options = if options.is_empty() { String::new() } else { format!(" [{}]", options.join(", ")) };
    let description = match usage {
        Usage::Current(description) => description,
        Usage::ReplacedBy(name) => format!("Never set, since its type changed. Read `{name}`."),
        Usage::Retired => RETIRED.to_owned(),
    };
    format!("{}{indent}{declaration}{options};\n", comment(indent, &description))
}

fn comment(indent: &str, text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => line.extend([" ", word]),
            _ => lines.push(format!("{indent}// {word}")),
        }
    }
    lines.join("\n") + "\n"
}
