//! Errors as gRPC statuses: a canonical code, text that is enough alone, and a stable reason.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::store::Error;

pub fn status(code: Code, reason: &str, message: impl ToString) -> Status {
    let details = ErrorDetails::with_error_info(reason, "waffo-bridge", HashMap::new());
    Status::with_error_details(code, message.to_string(), details)
}

pub fn invalid(message: impl ToString) -> Status {
    status(Code::InvalidArgument, "INVALID_REQUEST", message)
}

pub fn unauthenticated(message: impl ToString) -> Status {
    status(Code::Unauthenticated, "UNAUTHENTICATED", message)
}

pub fn denied(message: impl ToString) -> Status {
    status(Code::PermissionDenied, "PERMISSION_DENIED", message)
}

pub fn not_found(message: impl ToString) -> Status {
    status(Code::NotFound, "NOT_FOUND", message)
}

pub fn internal(message: impl ToString) -> Status {
    status(Code::Internal, "INTERNAL", message)
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason) = match error {
            Error::Unavailable(cause) | Error::Displaced(cause) => {
                return status(
                    Code::Unavailable,
                    "STORE_UNAVAILABLE",
                    format!("the store is unavailable: {cause}"),
                );
            }
            Error::Damaged(_) | Error::NewerFormat { .. } => (Code::DataLoss, "STORE_DAMAGED"),
            Error::NewerSchemas => (Code::Unavailable, "NEWER_SCHEMAS"),
            Error::MalformedCursor => (Code::InvalidArgument, "MALFORMED_CURSOR"),
            Error::ForeignCursor => (Code::OutOfRange, "FOREIGN_CURSOR"),
            Error::LostCursor => (Code::OutOfRange, "LOST_CURSOR"),
            Error::NoSuchGroup(_) | Error::GroupDeleted => (Code::NotFound, "NO_SUCH_GROUP"),
            Error::Exists(_) => (Code::AlreadyExists, "ALREADY_EXISTS"),
            Error::TooManyGroups(_) => (Code::FailedPrecondition, "TOO_MANY_GROUPS"),
            Error::NoSuchToken => (Code::NotFound, "NO_SUCH_TOKEN"),
            Error::RewindAhead => (Code::FailedPrecondition, "REWIND_AHEAD"),
            Error::ShuttingDown => (Code::Unavailable, "SHUTTING_DOWN"),
        };
        status(code, reason, error)
    }
}
