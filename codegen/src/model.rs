//! The one description of the payloads that every printer works from.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::inquiry::Inquiry;
use crate::{Place, Sources};

pub(crate) const ENVELOPE_FILE: &str = "envelope.json";
pub(crate) const EVENT_TYPE: &str = "eventType";
pub(crate) const RESULT: &str = "result";

/// Schemas that have no mistakes. [`Model::read`] makes one.
#[derive(Debug, Default)]
pub struct Model {
    pub(crate) sources: Sources,
    pub(crate) kinds: BTreeMap<String, Kind>,
    pub(crate) objects: BTreeMap<String, Object>,
    pub(crate) enums: BTreeMap<String, Enum>,
}

/// The events that share one payload.
#[derive(Debug)]
pub(crate) struct Kind {
    pub name: String,
    /// The title of the payload.
    pub object: String,
    pub events: Vec<Event>,
    pub inquiry: Option<Inquiry>,
}

#[derive(Debug)]
pub(crate) struct Event {
    pub event_type: String,
    pub description: String,
    pub place: Place,
}

#[derive(Debug)]
pub(crate) struct Object {
    pub name: String,
    pub description: String,
    pub place: Place,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub key: String,
    pub description: String,
    pub examples: Vec<String>,
    pub place: Place,
    pub shape: Shape,
    pub required: bool,
    pub personal: bool,
    pub secret: bool,
    pub id: Option<Id>,
    pub roles: Vec<Role>,
    /// From `x-version`: 1 until the field changes its type.
    pub version: u32,
    /// Sent beside `result` and typed as part of the payload, which is all that an event carries.
    pub in_envelope: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    Text,
    /// Any JSON, carried as text.
    JsonText,
    /// `quoted` numbers are strings on the wire.
    Amount {
        quoted: bool,
    },
    Integer {
        quoted: bool,
    },
    Time,
    Boolean,
    Enum(String),
    Object(String),
    Map,
    Array(Box<Shape>),
    /// An object or a map, serialised into a string.
    Embedded(Box<Shape>),
}

#[derive(Debug)]
pub(crate) struct Enum {
    pub name: String,
    pub description: String,
    pub place: Place,
    pub values: Vec<KnownValue>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct KnownValue {
    pub value: String,
    pub tier: Option<Tier>,
    pub round: Option<u32>,
    #[serde(default)]
    pub means: Vec<Meaning>,
    pub description: String,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Id {
    pub of: String,
    #[serde(rename = "type")]
    pub id_type: IdType,
}

// The codec has a twin of each of the next four, and the tables name its variants by their `Debug` text.

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Tier {
    Open,
    Final,
    Overriding,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum IdType {
    Waffo,
    Request,
    Reference,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Role {
    EntityId,
    OrderingId,
    ParentId,
    RecognisesKind,
    Status,
    SubStatus,
    Recurring,
    UpdateTime,
    MerchantId,
    UserId,
    Amount,
    Currency,
    InParentCurrency,
    Periods,
    PeriodNumber,
    TopUps,
    Repayments,
    Round,
    Refunds,
    Disputes,
    DueTime,
    NextPaymentTime,
    MoneyIn,
    MoneyOut,
    CompletionTime,
    ChargedPeriod,
    EarlierCase,
    Fee,
    FeeCurrency,
    FeeStatus,
    Method,
    LastDigits,
    ReasonCode,
    Reason,
}

impl Role {
    /// Whether its value is only shown to people, so that intake need not read it.
    pub fn is_highlight(self) -> bool {
        matches!(self, Self::Method | Self::LastDigits | Self::ReasonCode | Self::Reason)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Meaning {
    Succeeded,
    AwaitsMerchant,
    Lost,
    Reversed,
    PartlyReversed,
    FeeKept,
}

/// A field as one payload reaches it.
pub(crate) struct Reached<'a> {
    /// From the body's root, with `*` for an array index.
    pub pointer: String,
    pub field: &'a Field,
    /// The fields that lead to it, outermost first.
    pub ancestors: Vec<&'a Field>,
}

impl Shape {
    /// What is inside an array or an embedded string; any other shape is its own core.
    pub fn core(&self) -> &Shape {
        match self {
            Self::Array(inner) | Self::Embedded(inner) => inner,
            other => other,
        }
    }
}

impl Field {
    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    /// What the lock and protobuf JSON call the field. A name never changes type, so each version has its own.
    pub fn published_key(&self) -> String {
        if self.version == 1 { self.key.clone() } else { format!("{}V{}", self.key, self.version) }
    }
}

impl Reached<'_> {
    pub fn in_periods(&self) -> bool {
        self.ancestors.iter().any(|field| field.has(Role::Periods))
    }

    /// Whether it, or a field above it, is personal or secret.
    pub fn is_withheld(&self) -> bool {
        self.ancestors.iter().chain([&self.field]).any(|field| field.personal || field.secret)
    }

    /// Whether it is a key of a period itself.
    pub fn on_period(&self) -> bool {
        self.in_periods() && self.ancestors.len() == 1
    }

    /// The list of top-ups or repayments, if this is a key of one of its orders.
    pub fn order_list(&self) -> Option<&Field> {
        self.ancestors.last().copied().filter(|list| list.has(Role::TopUps) || list.has(Role::Repayments))
    }
}

impl Model {
    pub(crate) fn is_payload(&self, object: &str) -> bool {
        self.kinds.values().any(|kind| kind.object == object)
    }

    /// Every field under an object, at any depth, in schema order.
    pub(crate) fn reach(&self, object: &str) -> Vec<Reached<'_>> {
        let mut all = Vec::new();
        for field in self.objects.get(object).map_or(&[][..], |object| &object.fields) {
            let parent = if field.in_envelope { String::new() } else { format!("/{RESULT}") };
            self.reach_from(field, &parent, &[], &mut all);
        }
        all
    }

    fn reach_from<'a>(
        &'a self,
        field: &'a Field,
        parent: &str,
        above: &[&'a Field],
        all: &mut Vec<Reached<'a>>,
    ) {
        let pointer = format!("{parent}/{}", field.key);
        all.push(Reached { pointer: pointer.clone(), field, ancestors: above.to_vec() });
        if let Shape::Object(name) = field.shape.core() {
            let pointer = if matches!(field.shape, Shape::Array(_)) { pointer + "/*" } else { pointer };
            let above = [above, &[field]].concat();
            for child in &self.objects[name].fields {
                self.reach_from(child, &pointer, &above, all);
            }
        }
    }

    /// The field that has `role` for a kind's entity.
    pub(crate) fn holder(&self, kind: &Kind, role: Role) -> Option<&Field> {
        let mut reached = self.reach(&kind.object).into_iter();
        reached.find(|at| at.field.has(role) && !at.in_periods()).map(|at| at.field)
    }

    /// The field that has `role` for each of a kind's periods.
    pub(crate) fn period_holder(&self, kind: &Kind, role: Role) -> Option<&Field> {
        let mut reached = self.reach(&kind.object).into_iter();
        reached.find(|at| at.field.has(role) && at.on_period()).map(|at| at.field)
    }
}
