//! Importing history.

use waffo_proto::bridge::v1::{ImportRequest, ImportResponse, RefusedRow};

use super::call::Call;
use crate::access::Scope;
use crate::db::Sql;
use crate::error::{Error, Result};
use crate::import::Checker;
use crate::limits::MOST_IMPORTED;
use crate::log::{Admission, Arrival};

pub async fn import(call: &Call, request: ImportRequest) -> Result<ImportResponse> {
    call.require(Scope::Admin)?;
    let ImportRequest { account, rows, unsigned, dry_run } = request;
    if rows.len() > MOST_IMPORTED {
        return Err(Error::invalid(format!("send at most {MOST_IMPORTED} rows at a time")));
    }
    let account = call.active_account(&account)?;
    let name = account.name.clone();
    let checker = Checker { accounts: call.accounts.clone(), account, takes_unsigned: unsigned };
    let check = move || {
        let (mut arrivals, mut refused) = (Vec::new(), Vec::new());
        for (index, row) in (0..).zip(rows) {
            match checker.check(row) {
                Ok(arrival) => arrivals.push(arrival),
                Err(why) => refused.push(RefusedRow { index, reason: why.to_string() }),
            }
        }
        (arrivals, refused)
    };
    let (arrivals, refused) = tokio::task::spawn_blocking(check).await.map_err(Error::internal)?;

    let (actor, log_id) = (call.actor(), call.store().log_id);
    let audit = move |sql: &mut Sql, admissions: &[Admission]| {
        let added = Vec::from_iter(admissions.iter().filter(|admission| admission.is_new));
        let (Some(first), Some(last)) = (added.first(), added.last()) else { return Ok(()) };
        let action = if unsigned { "import unsigned" } else { "import" };
        actor.record(sql, action, &format!("{name}: events number {} to {}", first.seq, last.seq))
    };
    let admissions = if dry_run {
        call.store().write(move |sql| Arrival::forecast(sql, log_id, &arrivals)).await?
    } else {
        call.bridge.appender.write_apart(arrivals, audit).await?
    };
    let imported = admissions.iter().filter(|admission| admission.is_new).count() as u32;
    Ok(ImportResponse { imported, repeats: admissions.len() as u32 - imported, refused })
}
