//! What a call can fail with, and which failures a retry may cure.

use tonic::{Code, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{0}")]
    Config(String),
    #[error("the token would reach {address} in clear text; set `tls` or `allow_cleartext_token`")]
    CleartextToken { address: String },
    #[error("cannot reach a bridge at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    /// The bridge's refusal, or a connection that broke.
    #[error("{}", .0.message())]
    Status(Status),
    #[error("the bridge did not answer in time")]
    Silent,
    #[error("the bridge ended the stream")]
    Ended,
    /// What was not acked will be delivered again.
    #[error("a handler or the bridge outlasted the drain timeout")]
    DrainTimeout,
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::Status(status)
    }
}

impl Error {
    pub fn code(&self) -> Option<Code> {
        if let Self::Status(status) = self { Some(status.code()) } else { None }
    }

    /// Lists the codes to stop on, since a broken connection shows up under many.
    pub(crate) fn is_final(&self) -> bool {
        use Code::*;
        matches!(
            self.code(),
            Some(InvalidArgument | OutOfRange | FailedPrecondition | NotFound)
                | Some(Unauthenticated | PermissionDenied | Unimplemented | DataLoss)
        )
    }
}

/// A transport error says only "transport error", and its sources say why.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
