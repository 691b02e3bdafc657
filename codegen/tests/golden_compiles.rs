//! The expected Rust of each golden case compiles against the codec's own support code, and converts.

#![allow(dead_code, deprecated)]

#[path = "../../schemas/src/scalar.rs"]
mod scalar;
#[path = "../../schemas/src/shape.rs"]
mod shape;

use serde_json::json;

fn timestamp(time: chrono::DateTime<chrono::Utc>) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: time.timestamp(), nanos: 0 }
}

macro_rules! case {
    ($case:ident, $payload:ident) => {
        #[allow(unused_imports, clippy::all, clippy::unwrap_used)]
        mod $case {
            use crate::scalar::Amount;
            use crate::shape::*;
            use crate::timestamp;

            pub mod types {
                include!(concat!("cases/", stringify!($case), "/expected/types.rs"));
            }
            pub mod messages {
                include!(concat!("cases/", stringify!($case), "/expected/messages.rs"));
            }
            pub enum Oneof {
                $payload(messages::$payload),
            }
            include!(concat!("cases/", stringify!($case), "/expected/payload.rs"));
            include!(concat!("cases/", stringify!($case), "/expected/tables.rs"));
            include!(concat!("cases/", stringify!($case), "/expected/conversions.rs"));

            pub fn convert(result: serde_json::Value) -> messages::$payload {
                let Oneof::$payload(message) = Payload::from_valid(KINDS[0].name, result).unwrap().into();
                message
            }
        }
    };
}

case!(scalars, Order);
case!(containers, Plan);
case!(names, Token);

#[test]
fn scalars_convert() {
    let order = scalars::convert(json!({
        "status": "UNKNOWN", "price": "1.10", "period": 3, "updatedAt": "1970-01-01T00:01:00Z", "gift": false,
    }));
    assert_eq!(order.status(), scalars::messages::OrderStatus::Unknown);
    assert_eq!((order.price(), order.period, order.gift), ("1.10", Some(3), Some(false)));
    assert_eq!(order.updated_at.unwrap().seconds, 60);
    assert_eq!(order.fee, None);
}

#[test]
fn containers_convert() {
    let plan = containers::convert(json!({
        "backupCard": {"cardLast4": "0042"}, "theme": {"ink": "red"}, "options": {}, "charges": [{"period": 2}],
        "prices": ["0.50", "2"], "channels": ["WEB"], "sentAt": "1970-01-01T00:00:07Z",
    }));
    assert_eq!(plan.channels().collect::<Vec<_>>(), [containers::messages::Channel::Web]);
    assert_eq!(plan.backup_card.unwrap().card_last4(), "0042");
    assert_eq!(plan.theme["ink"], "red");
    assert!(plan.options.is_some());
    assert_eq!(plan.charges[0].period, Some(2));
    assert_eq!(plan.prices, ["0.50", "2"]);
    assert_eq!(plan.sent_at.unwrap().seconds, 7);
}

#[test]
fn awkward_names_convert() {
    let token = names::convert(json!({"type": "a", "self": "b", "3dsResult": "c", "step": "2ND_TRY"}));
    assert_eq!((token.r#type(), token.self_(), token.x3ds_result()), ("a", "b", "c"));
    assert_eq!(token.step().as_str_name(), "STEP_2ND_TRY");
    assert_eq!(token.legacy_url, None);
}
