//! The few values that identify an event and place it in its entity's life, read without typing the rest.

use chrono::{DateTime, Utc};

use crate::document::Document;
use crate::envelope::Envelope;
use crate::raw::{Raw, Type, lookup};
use crate::shape::{Field, IdType, Kind, Role, Shape};
use crate::{Amount, KINDS, Period, UNKNOWN_KIND, scalar};

/// What the schemas' `x-id` and `x-roles` annotations pick out of a body.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// As sent, or empty if the body has none.
    pub event_type: String,
    /// `None` for an event that no schema describes.
    pub kind: Option<&'static Kind>,
    pub entity_id: Option<Id>,
    /// The entity whose order of events this one shares.
    pub ordering_id: Option<Id>,
    /// The entity that this one acts on, such as the payment of a refund.
    pub parent_id: Option<Id>,
    /// Every id in the body, those of periods too.
    pub ids: Vec<Id>,
    /// In Waffo's spelling, known or not.
    pub status: Option<String>,
    pub sub_status: Option<String>,
    /// The highest round that any value of the body states.
    pub round: Option<u32>,
    pub update_time: Option<DateTime<Utc>>,
    /// For an unknown kind, this and `user_ids` are read from wherever any kind keeps them.
    pub merchant_ids: Vec<String>,
    pub user_ids: Vec<String>,
    pub amount: Option<Amount>,
    pub currency: Option<String>,
    /// The deadline for the merchant to act. It applies only in a status that awaits the merchant.
    pub due_time: Option<DateTime<Utc>>,
    pub next_payment_time: Option<DateTime<Utc>>,
    /// Whether this kind has an amount in its parent's currency.
    pub in_parent_currency: bool,
    /// The periods that have a number.
    pub periods: Vec<Period>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Id {
    /// The kind of entity that it names.
    pub of: &'static str,
    pub id_type: IdType,
    pub value: String,
    pub secret: bool,
}

/// The same facts as [`decode`](crate::decode()) gives, without the cost of validating and typing.
pub fn facts(body: &[u8]) -> Facts {
    let (text, _, _) = encoding_rs::UTF_8.decode(body);
    Document::parse(&text).map(|document| Facts::of(&Envelope::open(&document))).unwrap_or_default()
}

impl Facts {
    pub fn kind_name(&self) -> &'static str {
        self.kind.map_or(UNKNOWN_KIND, |kind| kind.name)
    }

    /// Whether the body names an event type, known or not.
    pub fn is_notification(&self) -> bool {
        self.kind.is_some() || !self.event_type.is_empty()
    }

    /// A sub-status overrides the status.
    pub fn stated_status(&self) -> Option<&str> {
        self.sub_status.as_deref().or(self.status.as_deref())
    }

    pub(crate) fn of(envelope: &Envelope<'_>) -> Self {
        let name = envelope.event_type.and_then(Raw::text);
        let mut facts = Self {
            event_type: name.map(|name| name.text.into_owned()).unwrap_or_default(),
            kind: envelope.kind,
            in_parent_currency: envelope.kind.is_some_and(|kind| kind.in_parent_currency),
            ..Self::default()
        };
        if let Some(kind) = envelope.kind {
            facts.read_pairs(&envelope.pairs, kind.body, Within::default());
            return facts;
        }
        for kind in KINDS {
            let mut guess = Self::default();
            guess.read_pairs(&envelope.pairs, kind.body, Within::default());
            facts.merchant_ids.extend(guess.merchant_ids);
            facts.user_ids.extend(guess.user_ids);
        }
        for ids in [&mut facts.merchant_ids, &mut facts.user_ids] {
            ids.sort_unstable();
            ids.dedup();
        }
        facts
    }

    fn read_pairs(&mut self, pairs: &[(Raw<'_>, Raw<'_>)], shape: Shape, within: Within) {
        let Shape::Object(object) = shape else { return };
        for field in object.fields.iter().filter(|field| field.holds_facts) {
            if let Some(value) = lookup(pairs, field.key) {
                self.read(
                    value,
                    field,
                    field.shape,
                    Within { secret: within.secret || field.secret, ..within },
                );
            }
        }
    }

    fn read(&mut self, value: Raw<'_>, field: &Field, shape: Shape, within: Within) {
        match shape {
            Shape::Object(_) => self.read_pairs(&value.pairs(), shape, within),
            Shape::Embedded(inner) => value.opened(|inside| self.read(inside, field, *inner, within)),
            Shape::Array(item) if field.roles.contains(&Role::Periods) => {
                // Items of another type are findings, and take no place in the typed list.
                for (index, period) in
                    value.items().filter(|item| item.json_type() == Type::Object).enumerate()
                {
                    let pairs = period.pairs();
                    self.periods.extend(Period::read(index, &pairs, *item));
                    self.read_pairs(&pairs, *item, Within { period: true, ..within });
                }
            }
            Shape::Array(item) => {
                value
                    .items()
                    .filter(|each| !each.is_absent())
                    .for_each(|each| self.read(each, field, *item, within));
            }
            _ => {
                if let Some(scalar) = value.text() {
                    self.note(&scalar.text, field, within);
                }
            }
        }
    }

    fn note(&mut self, text: &str, field: &Field, within: Within) {
        let id =
            field.id.map(|(of, id_type)| Id { of, id_type, value: text.to_owned(), secret: within.secret });
        for role in field.roles {
            match role {
                Role::MerchantId => self.merchant_ids.push(text.to_owned()),
                Role::UserId => self.user_ids.push(text.to_owned()),
                _ if within.period => {}
                Role::EntityId => self.entity_id.clone_from(&id),
                Role::OrderingId => self.ordering_id.clone_from(&id),
                Role::ParentId => self.parent_id.clone_from(&id),
                Role::Status => self.status = Some(text.to_owned()),
                Role::SubStatus => self.sub_status = Some(text.to_owned()),
                Role::UpdateTime => self.update_time = scalar::time(text),
                Role::DueTime => self.due_time = scalar::time(text),
                Role::NextPaymentTime => self.next_payment_time = scalar::time(text),
                Role::Amount => self.amount = scalar::amount(text),
                Role::Currency => self.currency = Some(text.to_owned()),
                Role::Round => {
                    if let Shape::Enum(known) = field.shape {
                        self.round = self.round.max(known.round(text));
                    }
                }
                Role::RecognisesKind
                | Role::Recurring
                | Role::Refunds
                | Role::Disputes
                | Role::MoneyIn
                | Role::MoneyOut
                | Role::CompletionTime
                | Role::ChargedPeriod
                | Role::EarlierCase
                | Role::Fee
                | Role::FeeCurrency
                | Role::FeeStatus
                | Role::Method
                | Role::LastDigits
                | Role::ReasonCode
                | Role::Reason
                | Role::InParentCurrency
                | Role::Periods
                | Role::PeriodNumber
                | Role::TopUps
                | Role::Repayments => {}
            }
        }
        self.ids.extend(id);
    }
}

/// What a value inherits from the fields above it.
#[derive(Clone, Copy, Default)]
struct Within {
    secret: bool,
    period: bool,
}
