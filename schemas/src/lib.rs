//! Typed, lossless decoding and encoding of Waffo webhook bodies.
//!
//! ```
//! use waffo_schemas::{FindingKind, Payload, decode, types::OrderStatus};
//!
//! let decoded = decode(br#"{
//!     "eventType": "PAYMENT_NOTIFICATION",
//!     "result": {"acquiringOrderId": "A1", "orderStatus": "PAY_SUCCESS", "orderAmount": 10.50, "tip": "2.00"}
//! }"#);
//!
//! let Some(Payload::Payment(payment)) = decoded.payload else { panic!("not a payment") };
//! assert_eq!(payment.order_status, Some(OrderStatus::PaySuccess));
//! assert_eq!(payment.order_amount.unwrap().as_str(), "10.50");
//!
//! // What the schemas do not describe is reported, never dropped.
//! let finding = &decoded.findings[0];
//! assert_eq!(finding.kind, FindingKind::UnknownField);
//! assert_eq!((finding.pointer.as_str(), finding.value_json.as_str()), ("/result/tip", r#""2.00""#));
//! ```
//!
//! [`decode()`] cannot fail: every value of a body ends up in a typed field or in a [`Finding`]. [`facts()`] reads
//! only the ids and the status, [`canonical()`] gives the bytes by which repeats are recognised, [`identify`] does
//! both at once, and [`encode()`] writes a payload as Waffo would.
//! Checking the signature is the caller's job, and comes first.
//!
//! The [`types`] and [`KINDS`] are generated at build time from the JSON Schemas beside this crate.

mod canonical;
mod compare;
mod decode;
mod document;
mod encode;
mod envelope;
mod erase;
mod facts;
mod finding;
mod highlights;
mod kind;
mod money;
mod normalise;
mod period;
mod raw;
mod redact;
mod scalar;
pub mod shape;
mod validate;

pub use canonical::{canonical, identify};
pub use compare::says_more;
pub use decode::{Decoded, decode, decode_for, inspect};
pub use encode::encode;
pub use erase::erase;
pub use facts::{Facts, Id, facts};
pub use finding::{Finding, FindingKind, MAX_FINDINGS};
pub use generated::{FINGERPRINT, KINDS, Payload, SCHEMA_FILES};
pub use highlights::{Highlight, highlights};
pub use kind::{Rank, UNKNOWN_KIND, kind_names, locate};
pub use money::{Direction, Fee, Money, money};
pub use period::{Charge, Period, PeriodOrder};
pub use redact::Clearance;
pub use scalar::{Amount, NotAnAmount};
pub use shape::{IdType, Kind, Meaning, Place, Tier};

/// A type for each object and enum of the schemas. Every field is optional, and every enum has an `Unknown`.
#[allow(clippy::all, clippy::unwrap_used)]
pub mod types {
    include!(concat!(env!("OUT_DIR"), "/types.rs"));
}

/// The generator's rules for names that collide, for a tool that proposes edits to the schemas.
#[doc(hidden)]
pub mod collisions {
    include!(concat!(env!("OUT_DIR"), "/collisions.rs"));
}

mod generated {
    use crate::shape::*;
    use crate::types;

    include!(concat!(env!("OUT_DIR"), "/payload.rs"));
    include!(concat!(env!("OUT_DIR"), "/tables.rs"));
}
