//! The two forms that a message may take.

use bytes::Bytes;
use prost_reflect::MessageDescriptor;

use crate::error::{Error, Result};
use crate::protobuf_json;

/// The parser quotes the caller's text, which may be of any length.
const LONGEST_COMPLAINT: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    Json,
    /// What most generated Connect clients send unless told otherwise.
    Binary,
}

impl Codec {
    pub const ALL: [Self; 2] = [Self::Json, Self::Binary];

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Binary => "application/proto",
        }
    }

    /// Gives the binary form. In either, an empty body is a message with nothing set.
    pub fn read(self, message: &MessageDescriptor, body: Bytes) -> Result<Bytes> {
        if self == Self::Binary || body.is_empty() {
            return Ok(body);
        }
        protobuf_json::encode(message, &body).map(Bytes::from).map_err(|error| {
            let complaint: String = error.to_string().chars().take(LONGEST_COMPLAINT).collect();
            let fields =
                Vec::from_iter(message.fields().map(|field| field.json_name().to_owned())).join(", ");
            Error::invalid(format!(
                "the body is not a {} in JSON: {complaint}; its fields are {fields}",
                message.name()
            ))
        })
    }

    pub fn write(self, message: &MessageDescriptor, binary: Bytes) -> Result<Bytes> {
        match self {
            Self::Binary => Ok(binary),
            Self::Json => {
                Ok(protobuf_json::of_encoded(message, &binary).map_err(Error::internal)?.to_string().into())
            }
        }
    }
}
