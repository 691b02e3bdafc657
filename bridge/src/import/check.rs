//! Decides whether one stored webhook may enter the log.

use std::sync::Arc;

use waffo_proto::bridge::v1::ImportRow;

use crate::accounts::{Account, Accounts, RefusalCause, Verified};
use crate::clock::{self, DAY, Time};
use crate::entities::History;
use crate::limits::LARGEST_BODY;
use crate::log::Arrival;

/// 2000-01-01. Anything earlier is a placeholder for no time, or a number that was misread.
const EARLIEST: Time = Time::from_timestamp_nanos(946_684_800_000_000_000);

pub struct Checker {
    pub accounts: Arc<Accounts>,
    pub account: Arc<Account>,
    pub takes_unsigned: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum RowRefusal {
    #[error("its body is over 8 MiB")]
    TooLarge,
    #[error("its receive_time is in the future, or before the year 2000")]
    ImpossibleTime,
    #[error("it has no signature; if you trust the source, import it with --unsigned")]
    NoSignature,
    #[error(
        "its signature fails, and its body is spaced as a jsonb column respaces one, which loses the signed bytes; \
         if you trust the source, import it with --unsigned"
    )]
    Respaced,
    #[error("no configured key verifies it: the key is wrong or has changed, or the body was altered")]
    BadSignature,
    #[error("another account's key verifies it")]
    OtherAccountKey,
    #[error("it names a merchant id that this account does not list")]
    ForeignMerchant,
    #[error("its body is not a notification in JSON and UTF-8")]
    NotANotification,
}

impl Checker {
    pub fn check(&self, row: ImportRow) -> Result<Arrival, RowRefusal> {
        let received_at = row.receive_time.map(clock::from_timestamp);
        if row.body.len() > LARGEST_BODY {
            return Err(RowRefusal::TooLarge);
        }
        if received_at.is_some_and(|time| !(EARLIEST..clock::now() + DAY).contains(&time)) {
            return Err(RowRefusal::ImpossibleTime);
        }
        Ok(Arrival::imported(self.verify(&row)?, History { received_at }))
    }

    fn verify(&self, row: &ImportRow) -> Result<Verified, RowRefusal> {
        let verify = |body| self.accounts.verify(&self.account, &body, row.signature.trim().as_bytes());
        // Whatever stored the body may have added a space or a line break around it.
        let verdict = verify(row.body.clone()).or_else(|cause| match row.body.trim_ascii() {
            trimmed if trimmed.len() < row.body.len() => verify(row.body.slice_ref(trimmed)),
            _ => Err(cause),
        });
        match verdict {
            Ok((verified, _)) => Ok(verified),
            Err(RefusalCause::OtherAccountKey) => Err(RowRefusal::OtherAccountKey),
            Err(RefusalCause::ForeignMerchant) => Err(RowRefusal::ForeignMerchant),
            Err(_) if self.takes_unsigned => self.take_on_trust(row),
            Err(RefusalCause::NoSignature) => Err(RowRefusal::NoSignature),
            Err(_) if row.body.windows(3).any(|bytes| bytes == b"\": ") => Err(RowRefusal::Respaced),
            Err(_) => Err(RowRefusal::BadSignature),
        }
    }

    /// With no signature to vouch for it, an odd body is more likely a wrong column or a mangled file.
    fn take_on_trust(&self, row: &ImportRow) -> Result<Verified, RowRefusal> {
        let verified =
            self.account.accept_unsigned(row.body.clone()).map_err(|_| RowRefusal::ForeignMerchant)?;
        let is_notification = verified.parts().facts.is_notification() && str::from_utf8(&row.body).is_ok();
        is_notification.then_some(verified).ok_or(RowRefusal::NotANotification)
    }
}
