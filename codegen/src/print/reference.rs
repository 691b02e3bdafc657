//! The field reference, in Markdown.

use super::{NOTICE, code_list, meaning};
use crate::model::{Enum, Field, IdType, Kind, Object, Reached, Role, Shape};
use crate::{Model, names};

const INTRODUCTION: &str = "\
# Field reference

What each of Waffo's notifications holds. Fields go by Waffo's key; in protobuf and Rust they are the same words in
snake_case. Any field may be absent. An *amount* is decimal text in major units. *Personal* and *secret* fields, and
all that is inside them, reach only readers with that scope. To change this page, [edit the schemas](schemas.md).
";

pub fn reference(model: &Model) -> String {
    let overview = model.kinds.values().flat_map(|kind| {
        let link = format!("[`{}`](#{})", kind.name, kind.object.to_lowercase());
        kind.events
            .iter()
            .map(move |event| [format!("`{}`", event.event_type), link.clone(), event.description.clone()])
    });
    let mut blocks = vec![
        format!("<!-- {NOTICE} -->\n"),
        INTRODUCTION.to_owned(),
        table(["Event type", "Kind", "When"], overview),
        "## Payloads\n".to_owned(),
    ];
    for kind in model.kinds.values() {
        blocks.extend([object(&model.objects[&kind.object]), ids(model, kind)]);
    }
    blocks.push("## Objects\n".to_owned());
    blocks.extend(model.objects.values().filter(|object| !model.is_payload(&object.name)).map(object));
    blocks.push(
        "## Known values\n\nWaffo adds values without notice. One that is not listed here arrives as `UNKNOWN`, with \
         its text in a finding.\n"
            .to_owned(),
    );
    blocks.extend(model.enums.values().map(enumeration));
    blocks.join("\n")
}

fn object(object: &Object) -> String {
    let rows = object
        .fields
        .iter()
        .map(|field| [format!("`{}`", field.key), type_name(&field.shape), meaning(field), notes(field)]);
    format!(
        "### {}\n\n{}\n\n{}",
        object.name,
        object.description,
        table(["Field", "Type", "Meaning", "Notes"], rows)
    )
}

fn notes(field: &Field) -> String {
    let renamed = format!("`{}` in protobuf", names::proto_field(&field.published_key()));
    let notes = [
        (field.version > 1, renamed.as_str()),
        (field.has(Role::Round), "states the round"),
        (field.has(Role::DueTime), "gives `due_time`"),
        (field.has(Role::NextPaymentTime), "gives `paid_through_time`"),
        (field.has(Role::TopUps), "the period's top-ups"),
        (field.has(Role::Repayments), "one that succeeds pays the period"),
        (field.required, "expected"),
        (field.in_envelope, "sent beside `result`"),
        (field.personal, "personal"),
        (field.secret, "secret"),
    ];
    notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| *note).collect::<Vec<_>>().join(", ")
}

fn ids(model: &Model, kind: &Kind) -> String {
    let rows = model.reach(&kind.object).into_iter().filter_map(|Reached { pointer, field, .. }| {
        let id = field.id.as_ref()?;
        let whose = match id.id_type {
            IdType::Waffo => "Waffo's",
            IdType::Request => "the merchant's request id",
            IdType::Reference => "the merchant's reference, not unique",
        };
        let uses =
            [Role::EntityId, Role::OrderingId, Role::ParentId].into_iter().filter(|role| field.has(*role));
        let uses: Vec<String> = uses.map(|role| role.to_string()).collect();
        Some([format!("`{pointer}`"), format!("`{}`", id.of), whose.to_owned(), code_list(&uses)])
    });
    table(["Id", "Of a", "Whose", "Role"], rows)
}

fn enumeration(known: &Enum) -> String {
    let values = known.values.iter().map(|known| {
        let round = known.round.map(|round| format!(" (round {round})")).unwrap_or_default();
        (format!("`{}`{round}", known.value), known)
    });
    let table = if known.values.iter().any(|known| known.tier.is_some()) {
        let rows = values.map(|(value, known)| {
            [value, known.tier.map(|tier| tier.to_string()).unwrap_or_default(), known.description.clone()]
        });
        table(["Value", "Tier", "Meaning"], rows)
    } else {
        table(["Value", "Meaning"], values.map(|(value, known)| [value, known.description.clone()]))
    };
    format!("### {}\n\n{}\n\n{table}", known.name, known.description)
}

fn type_name(shape: &Shape) -> String {
    match shape {
        Shape::Text => "text".to_owned(),
        Shape::JsonText => "JSON as text".to_owned(),
        Shape::Amount { .. } => "amount".to_owned(),
        Shape::Integer { .. } => "integer".to_owned(),
        Shape::Time => "time".to_owned(),
        Shape::Boolean => "boolean".to_owned(),
        Shape::Enum(name) | Shape::Object(name) => format!("[{name}](#{})", name.to_lowercase()),
        Shape::Map => "map of text".to_owned(),
        Shape::Array(item) => format!("list of {}", type_name(item)),
        Shape::Embedded(inner) => format!("{}, sent in a string", type_name(inner)),
    }
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut text = format!("| {} |\n{}|\n", headings.join(" | "), "|---".repeat(N));
    for row in rows {
        text += &format!("| {} |\n", row.map(|cell| cell.replace('|', "\\|").replace('\n', " ")).join(" | "));
    }
    text
}
