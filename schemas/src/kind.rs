//! Questions that the tables answer: which kind, how far along a status is, and where a schema is written.

use crate::KINDS;
use crate::shape::{Field, Kind, Meaning, Place, Role, Shape, Tier};

/// The kind of an event that no schema describes.
pub const UNKNOWN_KIND: &str = "unknown";

/// Every kind that an event can have.
pub fn kind_names() -> impl Iterator<Item = &'static str> {
    KINDS.iter().map(|kind| kind.name).chain([UNKNOWN_KIND])
}

/// Where a status stands among its kind's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    pub tier: Tier,
    /// Its index in the schema's list, or `None` if it is not listed.
    pub position: Option<usize>,
}

const UNLISTED: Rank = Rank { tier: Tier::Open, position: None };

impl Kind {
    pub fn named(name: &str) -> Option<&'static Kind> {
        KINDS.iter().find(|kind| kind.name == name)
    }

    /// The kind that lists `event_type` among its names.
    pub fn of_event_type(event_type: &str) -> Option<&'static Kind> {
        KINDS.iter().find(|kind| kind.event_types.contains(&event_type))
    }

    /// Ranks a status or, failing that, a known sub-status. Anything else is open.
    pub fn rank(&self, status: &str) -> Rank {
        let as_sub_status = || find(self.sub_statuses, status).map(|_| self.rank_sub_status(status));
        find(self.statuses, status).or_else(as_sub_status).unwrap_or(UNLISTED)
    }

    /// Any sub-status overrides, whether it is listed or not.
    pub fn rank_sub_status(&self, sub_status: &str) -> Rank {
        Rank { tier: Tier::Overriding, ..find(self.sub_statuses, sub_status).unwrap_or(UNLISTED) }
    }

    /// Whether its bodies list periods, as a subscription's do.
    pub fn has_periods(&self) -> bool {
        !self.period_statuses.is_empty()
    }

    pub fn rank_period(&self, status: &str) -> Rank {
        find(self.period_statuses, status).unwrap_or(UNLISTED)
    }

    /// Whether the schemas give a status, or a sub-status, this meaning.
    pub fn means(&self, status: &str, meaning: Meaning) -> bool {
        let mut lists = [Role::Status, Role::SubStatus].into_iter().filter_map(|role| self.holder(role));
        lists.any(
            |field| matches!(field.shape, Shape::Enum(known) if known.meanings.contains(&(status, meaning))),
        )
    }

    /// Whether it is an open status that an entity rests in, such as a subscription's `ACTIVE`.
    pub fn is_steady(&self, status: &str) -> bool {
        self.inquiry.is_some_and(|inquiry| inquiry.steady.contains(&status))
    }

    /// False for a kind whose entities never close, such as a stored card.
    pub fn has_outcome(&self) -> bool {
        self.statuses.iter().any(|(_, tier)| *tier != Tier::Open)
    }

    /// The kind whose ids identify this one's entities. It is another for a change of a subscription.
    pub fn identified_as(&self) -> Option<&'static str> {
        self.kind_named_by(Role::EntityId)
    }

    /// The kind whose money these give back.
    pub fn refunds(&self) -> Option<&'static str> {
        self.kind_named_by(Role::Refunds)
    }

    /// The kind that these dispute.
    pub fn disputes(&self) -> Option<&'static str> {
        self.kind_named_by(Role::Disputes)
    }

    fn kind_named_by(&self, role: Role) -> Option<&'static str> {
        Some(self.holder(role)?.id?.0)
    }

    /// The field outside any array that has `role`.
    pub(crate) fn holder(&self, role: Role) -> Option<&'static Field> {
        fn within(shape: Shape, role: Role) -> Option<&'static Field> {
            let Shape::Object(object) = shape.opened() else { return None };
            let mut fields = object.fields.iter().filter(|field| field.holds_facts);
            fields.find_map(
                |field| if field.roles.contains(&role) { Some(field) } else { within(field.shape, role) },
            )
        }
        within(self.body, role)
    }
}

fn find(statuses: &[(&str, Tier)], status: &str) -> Option<Rank> {
    let position = statuses.iter().position(|(listed, _)| *listed == status)?;
    Some(Rank { tier: statuses[position].1, position: Some(position) })
}

/// The schema that describes the object or enum at a body's pointer, written with `*` for array indexes.
pub fn locate(kind: &str, folded_pointer: &str) -> Option<Place> {
    let mut steps = folded_pointer.split('/');
    if steps.next() != Some("") {
        return None;
    }
    let mut shape = Kind::named(kind)?.body;
    for step in steps {
        shape = match shape {
            Shape::Object(object) => object.field(step)?.shape.opened(),
            Shape::Array(item) if step == "*" => *item,
            _ => return None,
        };
    }
    match shape {
        Shape::Object(object) => Some(object.place),
        Shape::Enum(known) => Some(known.place),
        _ => None,
    }
}
