//! Notification bodies, made by editing the examples that are published with the schemas.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::{fmt, fs};

use base64::prelude::{BASE64_URL_SAFE, Engine};
use serde_json::{Map, Value};

use crate::repository::example_file;

/// The merchant that the examples name.
pub const MERCHANT_ID: &str = "1000000001";

/// A notification. It is sent as compact JSON.
#[derive(Clone, Debug)]
pub struct Body(pub Value);

impl Body {
    pub fn example(name: &str) -> Self {
        let text = fs::read(example_file(name)).expect("an example of that name");
        Self(serde_json::from_slice(&text).expect("examples are JSON"))
    }

    /// A successful card payment, which [`order_id`](crate::order_id) tells from others.
    pub fn payment(order_id: impl fmt::Display) -> Self {
        Self::example("payment").set("/result/acquiringOrderId", order_id.to_string())
    }

    /// Adds or replaces the member at a JSON Pointer.
    pub fn set(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        let (object, key) = self.member(pointer);
        object.insert(key.to_owned(), value.into());
        self
    }

    pub fn remove(mut self, pointer: &str) -> Self {
        let (object, key) = self.member(pointer);
        object.shift_remove(key).expect("a member to remove");
        self
    }

    /// Lengthens a free-text field until the body is exactly `bytes` long. The text is random, so that the body is
    /// large in the store too, but is the same for the same body.
    pub fn padded_to(self, bytes: usize) -> Self {
        let unpadded = self.set("/result/extendInfo", "");
        let text = unpadded.to_string();
        let padding = bytes.checked_sub(text.len()).expect("a body shorter than that");
        let mut noise = vec![0; padding.div_ceil(4) * 3];
        fastrand::Rng::with_seed(BuildHasherDefault::<DefaultHasher>::new().hash_one(text)).fill(&mut noise);
        unpadded.set("/result/extendInfo", &BASE64_URL_SAFE.encode(noise)[..padding])
    }

    fn member<'a>(&mut self, pointer: &'a str) -> (&mut Map<String, Value>, &'a str) {
        let (parent, key) = pointer.rsplit_once('/').expect("a JSON Pointer");
        (self.0.pointer_mut(parent).and_then(Value::as_object_mut).expect("a pointer into an object"), key)
    }
}

impl fmt::Display for Body {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl From<&Body> for Vec<u8> {
    fn from(body: &Body) -> Self {
        serde_json::to_vec(&body.0).expect("a JSON value can be written")
    }
}

impl From<Body> for Vec<u8> {
    fn from(body: Body) -> Self {
        Self::from(&body)
    }
}
