//! The facts of one billing period, and of the further orders that belong to it.

use std::borrow::Cow;

use chrono::{DateTime, Utc};

use crate::raw::{Raw, Type, lookup};
use crate::scalar::{self, Amount};
use crate::shape::{Field, IdType, Object, Role, Shape, Tier};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Period {
    /// Into [`Payload::periods`](crate::Payload::periods).
    pub index: usize,
    pub number: i32,
    pub status: Option<String>,
    pub update_time: Option<DateTime<Utc>>,
    pub charge: Charge,
    /// Its top-ups and repayments, each list in the order sent.
    pub orders: Vec<PeriodOrder>,
}

/// A top-up or a repayment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeriodOrder {
    /// Waffo's id for the order, or failing that the request id.
    pub id: Option<String>,
    pub is_repayment: bool,
    /// Open if its status is absent or not listed.
    pub tier: Tier,
    pub has_known_status: bool,
    pub charge: Charge,
}

/// What a period, a top-up or a repayment says of the payment behind it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Charge {
    /// Waffo's id for the payment.
    pub order_id: Option<String>,
    pub request_id: Option<String>,
    pub amount: Option<Amount>,
    pub currency: Option<String>,
}

type Pairs<'a> = [(Raw<'a>, Raw<'a>)];

impl Period {
    /// `None` for a period with no number.
    pub(crate) fn read(index: usize, pairs: &Pairs<'_>, shape: Shape) -> Option<Self> {
        let Shape::Object(object) = shape else { return None };
        let text_of = |role| text(pairs, holder(object, role)?);
        Some(Self {
            index,
            number: scalar::integer(&text_of(Role::PeriodNumber)?)?,
            status: text_of(Role::Status).map(Into::into),
            update_time: text_of(Role::UpdateTime).and_then(|text| scalar::time(&text)),
            charge: Charge::read(pairs, object),
            orders: [Role::TopUps, Role::Repayments]
                .into_iter()
                .filter_map(|role| PeriodOrder::read_list(pairs, holder(object, role)?))
                .flatten()
                .collect(),
        })
    }
}

impl PeriodOrder {
    fn read_list(period: &Pairs<'_>, list: &Field) -> Option<Vec<Self>> {
        let Shape::Array(Shape::Object(object)) = list.shape else { return None };
        let is_repayment = list.roles.contains(&Role::Repayments);
        let orders = lookup(period, list.key)?.items().filter(|item| item.json_type() == Type::Object);
        Some(orders.map(|order| Self::read(&order.pairs(), object, is_repayment)).collect())
    }

    fn read(pairs: &Pairs<'_>, object: &Object, is_repayment: bool) -> Self {
        let tier = holder(object, Role::Status).and_then(|field| match field.shape {
            Shape::Enum(known) => known.tier(&text(pairs, field)?),
            _ => None,
        });
        Self {
            id: id(pairs, object, IdType::Waffo)
                .or_else(|| id(pairs, object, IdType::Request))
                .map(Into::into),
            is_repayment,
            tier: tier.unwrap_or(Tier::Open),
            has_known_status: tier.is_some(),
            charge: Charge::read(pairs, object),
        }
    }
}

impl Charge {
    fn read(pairs: &Pairs<'_>, object: &Object) -> Self {
        let text_of = |role| text(pairs, holder(object, role)?);
        Self {
            order_id: id(pairs, object, IdType::Waffo).map(Into::into),
            request_id: id(pairs, object, IdType::Request).map(Into::into),
            amount: text_of(Role::Amount).and_then(|text| scalar::amount(&text)),
            currency: text_of(Role::Currency).map(Into::into),
        }
    }
}

fn id<'a>(pairs: &Pairs<'a>, object: &Object, wanted: IdType) -> Option<Cow<'a, str>> {
    let mut ids = object.fields.iter().filter(|field| field.id.is_some_and(|(_, id_type)| id_type == wanted));
    ids.find_map(|field| text(pairs, field))
}

fn holder(object: &Object, role: Role) -> Option<&'static Field> {
    object.fields.iter().find(|field| field.roles.contains(&role))
}

fn text<'a>(pairs: &Pairs<'a>, field: &Field) -> Option<Cow<'a, str>> {
    Some(lookup(pairs, field.key)?.text()?.text)
}
