//! What a body says of money beyond its [`Facts`]: what bookkeeping needs, and intake does not.

use chrono::{DateTime, Utc};

use crate::document::Document;
use crate::envelope::Envelope;
use crate::raw::{Raw, lookup};
use crate::shape::{Field, IdType, Kind, Meaning, Role, Shape};
use crate::{Amount, Clearance, Facts, Id, scalar};

/// Which way an entity's amount goes, as the merchant sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
}

/// It holds no value that is personal or secret, and none from within an array.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Money {
    pub id: Option<String>,
    pub request_id: Option<String>,
    /// The merchant's reference for the entity, or else for another that it names.
    pub reference: Option<String>,
    pub parent_id: Option<String>,
    pub subscription_id: Option<String>,
    pub period: Option<i32>,
    /// The entity of the same kind that this one carries on.
    pub earlier_case: Option<Id>,
    pub completion_time: Option<DateTime<Utc>>,
    pub fee: Fee,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fee {
    /// The body has an amount for it, even if that cannot be read.
    pub is_stated: bool,
    pub amount: Option<Amount>,
    pub currency: Option<String>,
    /// `None` unless a known value says what became of it.
    pub is_kept: Option<bool>,
}

/// The same facts as [`facts`](crate::facts) gives, and the money.
pub fn money(body: &[u8]) -> (Facts, Money) {
    let text = encoding_rs::UTF_8.decode(body).0;
    let Some(document) = Document::parse(&text) else { return Default::default() };
    let (envelope, mut money) = (Envelope::open(&document), Money::default());
    if let Some(kind) = envelope.kind {
        money.read(kind, &envelope.pairs, kind.body);
    }
    (Facts::of(&envelope), money)
}

impl Money {
    fn read(&mut self, kind: &Kind, pairs: &[(Raw<'_>, Raw<'_>)], shape: Shape) {
        let Shape::Object(object) = shape else { return };
        for field in
            object.fields.iter().filter(|field| field.holds_facts && Clearance::default().covers(field))
        {
            let Some(value) = lookup(pairs, field.key) else { continue };
            match field.shape {
                Shape::Object(_) => self.read(kind, &value.pairs(), field.shape),
                Shape::Embedded(inner) => value.opened(|inside| self.read(kind, &inside.pairs(), *inner)),
                Shape::Array(_) => {}
                _ => value.text().into_iter().for_each(|scalar| self.note(kind, &scalar.text, field)),
            }
        }
    }

    fn note(&mut self, kind: &Kind, text: &str, field: &Field) {
        let owned = || Some(text.to_owned());
        match field.id {
            Some((of, IdType::Request)) if of == kind.name => self.request_id = owned(),
            Some((of, IdType::Reference)) if of == kind.name || self.reference.is_none() => {
                self.reference = owned()
            }
            _ => {}
        }
        for role in field.roles {
            match (role, field.id, field.shape) {
                (Role::EntityId, ..) => self.id = owned(),
                (Role::ParentId, ..) => self.parent_id = owned(),
                (Role::OrderingId, ..) => self.subscription_id = owned(),
                (Role::ChargedPeriod, ..) => self.period = scalar::integer(text),
                (Role::EarlierCase, Some((of, id_type)), _) => {
                    self.earlier_case = Some(Id { of, id_type, value: text.to_owned(), secret: false });
                }
                (Role::CompletionTime, ..) => self.completion_time = scalar::time(text),
                // Of several, the first in the schema that the body has.
                (Role::Fee, ..) if !self.fee.is_stated => {
                    (self.fee.is_stated, self.fee.amount) = (true, scalar::amount(text));
                }
                (Role::FeeCurrency, ..) => self.fee.currency = owned(),
                (Role::FeeStatus, _, Shape::Enum(known)) => {
                    self.fee.is_kept =
                        known.tier(text).map(|_| known.meanings.contains(&(text, Meaning::FeeKept)));
                }
                _ => {}
            }
        }
    }
}

impl Kind {
    /// `None` for a kind whose own amount does not move, such as a subscription's price.
    pub fn direction(&self) -> Option<Direction> {
        let holds = |role| self.holder(role).is_some();
        holds(Role::MoneyIn)
            .then_some(Direction::In)
            .or_else(|| holds(Role::MoneyOut).then_some(Direction::Out))
    }

    pub fn has_fee(&self) -> bool {
        self.holder(Role::Fee).is_some()
    }

    pub fn has_reversals(&self) -> bool {
        let reverses =
            |status| self.means(status, Meaning::Reversed) || self.means(status, Meaning::PartlyReversed);
        self.sub_statuses.iter().any(|(status, _)| reverses(status))
    }

    /// The kind of the orders that this one's periods list.
    pub fn paid_by(&self) -> Option<&'static Kind> {
        let Shape::Array(Shape::Object(period)) = self.holder(Role::Periods)?.shape else { return None };
        let mut ids = period.fields.iter().filter_map(|field| field.id);
        Kind::named(ids.find(|(_, id_type)| *id_type == IdType::Waffo)?.0)
    }
}
