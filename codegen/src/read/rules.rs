//! Rules that span schemas: names stay distinct in every language, and roles make sense together.

use std::collections::BTreeMap;

use heck::ToUpperCamelCase;

use crate::collisions::{self, FieldForm, folded};
use crate::model::{Enum, Field, IdType, Kind, Meaning, Reached, Role, Shape};
use crate::{Mistakes, Model, Place, names};

/// Types that generated Rust already has in scope.
const RESERVED_TITLES: [&str; 9] =
    ["Amount", "Box", "Default", "Option", "Result", "Self", "String", "Unknown", "Vec"];
/// The two values that every enum gains, and the one that Java adds.
const RESERVED_VALUES: [&str; 3] = [names::UNKNOWN, names::UNSPECIFIED, collisions::JAVA_ENUM_VALUE];

pub(super) fn check(model: &Model, mistakes: &mut Mistakes) {
    let mut titles = Namespace::default();
    // Enum values share the package's scope in protobuf.
    let mut values = Namespace::default();
    for object in model.objects.values() {
        check_title(&object.name, &object.place, &mut titles, mistakes);
        let mut keys = Namespace::default();
        for field in &object.fields {
            check_key(field, &mut keys, mistakes);
            check_annotations(model, field, mistakes);
        }
    }
    for known in model.enums.values() {
        check_title(&known.name, &known.place, &mut titles, mistakes);
        check_values(known, &mut values, mistakes);
    }

    let mut event_types = BTreeMap::new();
    for event in model.kinds.values().flat_map(|kind| &kind.events) {
        if let Some(first) = event_types.insert(&event.event_type, &event.place) {
            mistakes.add(&event.place, format!("`{}` is also the name of {first}", event.event_type));
        }
    }
    model.kinds.values().for_each(|kind| check_roles(model, kind, mistakes));

    let periods: Vec<_> = model.kinds.values().filter_map(|kind| model.holder(kind, Role::Periods)).collect();
    for other in periods.iter().filter(|other| other.shape != periods[0].shape) {
        mistakes.add(&other.place, format!("periods must be of one type; see {}", periods[0].place));
    }
}

#[derive(Default)]
struct Namespace(BTreeMap<String, (String, Place)>);

impl Namespace {
    fn claim(&mut self, generated: &str, spelling: &str, place: &Place, mistakes: &mut Mistakes) {
        if let Some((other, at)) = self.0.insert(folded(generated), (spelling.to_owned(), place.clone())) {
            mistakes.add(place, format!("`{spelling}` collides in generated code with `{other}` of {at}"));
        }
    }
}

fn check_title(title: &str, place: &Place, titles: &mut Namespace, mistakes: &mut Mistakes) {
    let place = place.child("title");
    let is_identifier = title.is_ascii() && title.starts_with(char::is_alphabetic);
    if !is_identifier || title != title.to_upper_camel_case() {
        mistakes.add(&place, "a title must be UpperCamelCase, such as `CardInfo`");
    } else if RESERVED_TITLES.contains(&title) {
        mistakes.add(&place, format!("`{title}` is reserved"));
    }
    titles.claim(title, title, &place, mistakes);
}

fn check_key(field: &Field, keys: &mut Namespace, mistakes: &mut Mistakes) {
    if !names::is_nameable(&field.key) {
        return mistakes
            .add(&field.place, "a key must be ASCII letters and digits, with `_`, `-`, `.` or spaces");
    }
    let name = names::proto_field(&field.published_key());
    if field.version > 1 {
        // The Rust types go by the key alone.
        keys.claim(&names::proto_field(&field.key), &field.key, &field.place, mistakes);
    }
    let form = match (&field.shape, field.shape.core()) {
        (Shape::Array(_), _) => FieldForm::List,
        (_, Shape::Map) => FieldForm::Map,
        (_, Shape::Enum(_)) => FieldForm::Enum,
        _ => FieldForm::Other,
    };
    for taken in collisions::names_of_field(&name, form) {
        keys.claim(&taken, &field.key, &field.place, mistakes);
    }
}

fn check_values(known: &Enum, values: &mut Namespace, mistakes: &mut Mistakes) {
    for added in [names::UNKNOWN, names::UNSPECIFIED] {
        values.claim(&names::proto_value(&known.name, added), added, &known.place, mistakes);
    }
    for (index, value) in known.values.iter().map(|value| &value.value).enumerate() {
        let place = known.place.below(&format!("/x-known-values/{index}/value"));
        if !names::is_nameable(value) {
            mistakes.add(&place, "a value must be ASCII letters and digits, with `_`, `-`, `.` or spaces");
        } else if RESERVED_VALUES.iter().any(|reserved| folded(reserved) == folded(value)) {
            mistakes.add(&place, format!("`{value}` is reserved"));
        } else {
            values.claim(&names::proto_value(&known.name, value), value, &place, mistakes);
        }
    }
}

fn check_annotations(model: &Model, field: &Field, mistakes: &mut Mistakes) {
    let is_text = field.shape == Shape::Text;
    if let Some(id) = &field.id {
        if !model.kinds.contains_key(&id.of) {
            mistakes.add(&field.place, format!("`x-id` is of `{}`, which is not a kind", id.of));
        }
        if *field.shape.core() != Shape::Text {
            mistakes.add(&field.place, "`x-id` needs text");
        }
    }
    let known_values = match field.shape.core() {
        Shape::Enum(name) => model.enums[name].values.as_slice(),
        _ => &[],
    };
    let has_rounds = known_values.iter().any(|value| value.round.is_some());
    if has_rounds && !field.has(Role::Round) {
        mistakes.add(&field.place, "a `round` on a value needs the role `round` on its field");
    }
    let is_status = [Role::Status, Role::SubStatus, Role::FeeStatus].into_iter().any(|role| field.has(role));
    if !is_status && known_values.iter().any(|value| !value.means.is_empty()) {
        mistakes.add(
            &field.place,
            "`means` on a value needs the role `status`, `sub-status` or `fee-status` on its field",
        );
    }
    for &role in &field.roles {
        let (fits, needs) = match role {
            Role::EntityId | Role::OrderingId | Role::ParentId | Role::EarlierCase => {
                (is_text && field.id.is_some(), "text with an `x-id`")
            }
            Role::RecognisesKind => (field.has(Role::EntityId), "the role `entity-id`"),
            Role::Recurring => (field.has(Role::Status), "the role `status`"),
            Role::Status | Role::SubStatus => (
                matches!(&field.shape, Shape::Enum(name)
                    if model.enums[name].values.iter().all(|value| value.tier.is_some())),
                "an enum with a `tier` on every value",
            ),
            Role::Refunds | Role::Disputes => (field.has(Role::ParentId), "the role `parent-id`"),
            Role::UpdateTime | Role::DueTime | Role::NextPaymentTime | Role::CompletionTime => {
                (field.shape == Shape::Time, "a time")
            }
            Role::MerchantId | Role::UserId | Role::Currency | Role::FeeCurrency => (is_text, "text"),
            Role::Method | Role::LastDigits | Role::ReasonCode | Role::Reason => (is_text, "text"),
            Role::MoneyIn | Role::MoneyOut => (
                field.has(Role::Amount) && !(field.has(Role::MoneyIn) && field.has(Role::MoneyOut)),
                "the role `amount`, and no other direction",
            ),
            Role::FeeStatus => (
                known_values.iter().any(|value| value.means.contains(&Meaning::FeeKept)),
                "an enum with a value that `means` `fee-kept`",
            ),
            Role::Amount | Role::InParentCurrency | Role::Fee => {
                (matches!(field.shape, Shape::Amount { .. }), "an amount")
            }
            Role::PeriodNumber | Role::ChargedPeriod => {
                (matches!(field.shape, Shape::Integer { .. }), "an integer")
            }
            Role::Round => {
                (has_rounds && matches!(field.shape, Shape::Enum(_)), "an enum with a `round` on some value")
            }
            Role::TopUps | Role::Repayments => (
                lists_orders(model, field),
                "an array of objects, each with an `x-id` of the type `waffo` or `request`, and a `status`",
            ),
            Role::Periods => (
                matches!((&field.shape, field.shape.core()), (Shape::Array(_), Shape::Object(_))),
                "an array of objects",
            ),
        };
        if !fits {
            mistakes.add(&field.place, format!("the role `{role}` needs {needs}"));
        }
    }
}

/// Whether each item has what tells it from the others and what says how far it has come.
fn lists_orders(model: &Model, field: &Field) -> bool {
    let (Shape::Array(_), Shape::Object(name)) = (&field.shape, field.shape.core()) else { return false };
    let fields = &model.objects[name].fields;
    let identifies = |field: &Field| {
        field.shape == Shape::Text
            && field.id.as_ref().is_some_and(|id| matches!(id.id_type, IdType::Waffo | IdType::Request))
    };
    fields.iter().any(identifies) && fields.iter().any(|field| field.has(Role::Status))
}

fn check_roles(model: &Model, kind: &Kind, mistakes: &mut Mistakes) {
    let mut holders = BTreeMap::new();
    for at in model.reach(&kind.object) {
        if matches!(at.field.shape.core(), Shape::Object(name) if model.is_payload(name)) {
            mistakes.add(&at.field.place, "a payload cannot be part of another payload");
        }
        if at.field.has(Role::TopUps) && at.field.has(Role::Repayments) {
            mistakes.add(&at.field.place, "a list holds `top-ups` or `repayments`, not both");
        }
        if is_booked(&at) && at.is_withheld() {
            mistakes.add(
                &at.field.place,
                "every reader sees this in an export, so it cannot be personal or secret",
            );
        }
        // The entity, a period and the orders of each list have a status each.
        let owner = (at.in_periods(), at.order_list().map(|list| list.key.clone()));
        for &role in &at.field.roles {
            if let Err(place) = placement(role, &at) {
                mistakes.add(&at.field.place, format!("the role `{role}` belongs {place}"));
            } else if !role.is_highlight()
                && !matches!(
                    role,
                    Role::MerchantId | Role::UserId | Role::InParentCurrency | Role::Round | Role::Fee
                )
                && let Some(first) = holders.insert((role.to_string(), owner.clone()), at.pointer.clone())
            {
                mistakes.add(
                    &at.field.place,
                    format!("in the kind `{}`, {first} already has the role `{role}`", kind.name),
                );
            }
        }
    }
    if model.holder(kind, Role::EntityId).is_none() {
        mistakes.add(&model.objects[&kind.object].place, "a payload needs a field with the role `entity-id`");
    }
    if let Some(periods) = model.holder(kind, Role::Periods)
        && model.period_holder(kind, Role::PeriodNumber).is_none()
    {
        mistakes.add(&periods.place, "periods need a field with the role `period-number`");
    }
}

/// Whether the books need the value, which must then outlast erasure.
fn is_booked(at: &Reached<'_>) -> bool {
    use Role::{Amount, CompletionTime, Currency, EarlierCase, Fee, FeeCurrency, FeeStatus};
    let roles = [Amount, Currency, CompletionTime, EarlierCase, Fee, FeeCurrency, FeeStatus];
    roles.into_iter().any(|role| at.field.has(role)) || (at.in_periods() && at.field.id.is_some())
}

/// Says where a role belongs, if not here.
fn placement(role: Role, at: &Reached<'_>) -> Result<(), &'static str> {
    let in_array = at.ancestors.iter().any(|field| matches!(field.shape, Shape::Array(_)));
    let on_period = at.on_period();
    let (fits, place) = match role {
        Role::MerchantId | Role::UserId | Role::InParentCurrency => return Ok(()),
        Role::EntityId | Role::Periods | Role::Refunds | Role::Disputes => {
            (at.ancestors.is_empty() && !at.field.in_envelope, "on a key of `result`")
        }
        Role::PeriodNumber | Role::TopUps | Role::Repayments => (on_period, "on a key of a period"),
        Role::Status | Role::Amount | Role::Currency if at.order_list().is_some() => return Ok(()),
        Role::Status | Role::UpdateTime | Role::Amount | Role::Currency => {
            (on_period || !in_array, "outside arrays, or on a key of a period")
        }
        _ => (!in_array, "outside arrays"),
    };
    if fits { Ok(()) } else { Err(place) }
}
