//! Handing over all that is held about one user.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream, TryStreamExt};
use waffo_proto::bridge::v1::export_user_response::Record;
use waffo_proto::bridge::v1::{ExportUserRequest, ExportUserResponse};
use waffo_schemas::Clearance;

use super::call::Call;
use super::{events, requests};
use crate::access::Scope;
use crate::current_state;
use crate::db::Sql;
use crate::digest::Digest;
use crate::entities::EntityNumber;
use crate::error::{Error, Result};
use crate::groups::Group;
use crate::index::summaries;
use crate::log::{self, Gaps, Seq};
use crate::privacy::Subject;
use crate::refusals;
use crate::stream::{View, present};

/// Whatever else the token may see.
const VIEW: View = View { include_raw: false, clearance: Clearance::new(true, false, true) };
const ENTITIES_PER_READ: usize = 16;

/// What is still to send.
struct Unsent {
    groups: Vec<Group>,
    /// Those of the last entity that was sent.
    events: Vec<Seq>,
    entities: VecDeque<EntityNumber>,
    refusals: VecDeque<Digest>,
}

pub async fn export_user(
    call: &Call,
    request: ExportUserRequest,
) -> Result<BoxStream<'static, Result<ExportUserResponse>>> {
    call.require(Scope::Read)?;
    call.require(Scope::Personal)?;
    call.require_direct_reading()?;
    if !call.grant.kinds.is_empty() {
        return Err(Error::denied("the export would be short, since the token is limited to some kinds"));
    }
    let user = requests::user_id(&request.user_id)?;
    let accounts = call.chosen_accounts(request.accounts)?;
    let held = Arc::new(call.bridge.eraser.find(call.accounts.clone(), accounts, Subject::User(user)).await?);
    if held.is_empty() {
        return Err(Error::NotFound("nothing stored names that user; the id is mistyped, erased or expired"));
    }
    let (actor, audited) = (call.actor(), held.clone());
    let audit = move |sql: &mut Sql| {
        audited.describe(sql).and_then(|detail| actor.record(sql, "export user", &detail))
    };
    call.store().write(audit).await?;

    let unsent = Unsent {
        groups: call.groups().await?,
        events: Vec::new(),
        entities: held.entities.iter().copied().collect(),
        refusals: held.refusals.iter().copied().collect(),
    };
    let pages = stream::try_unfold((unsent, call.store().clone()), |(mut unsent, store)| async move {
        let (page, unsent) = store.read(move |sql| Ok((unsent.next_page(sql)?, unsent))).await?;
        let response = |record| Ok(ExportUserResponse { record: Some(record) });
        Result::<_>::Ok(
            page.map(|records| (stream::iter(records.into_iter().map(response)), (unsent, store))),
        )
    });
    call.guard(pages.try_flatten())
}

impl Unsent {
    /// `None` at the end.
    fn next_page(&mut self, sql: &mut Sql) -> Result<Option<Vec<Record>>> {
        let (mut records, gaps) = (Vec::new(), Gaps::read(sql)?);
        for _ in 0..ENTITIES_PER_READ {
            if self.events.is_empty() {
                let Some(number) = self.entities.pop_front() else { break };
                let mut rows = summaries::summaries(sql, &[number])?;
                if let Some(row) = rows.first()
                    && current_state::doubt(sql, &gaps, row)?.is_some()
                {
                    rows.clear();
                }
                records.extend(
                    current_state::present(sql, &gaps, rows, VIEW)?.0.into_iter().map(Record::Entity),
                );
                self.events = log::events_by_entity(sql, [number])?.into_values().flatten().collect();
            }
            let (loaded, count) = log::load_despite_gaps(sql, &self.events)?;
            self.events.drain(..count);
            for event in loaded.into_iter().filter_map(|(_, event)| event) {
                records.push(Record::Event(events::in_full(sql, event, &self.groups, VIEW)?));
            }
            if !self.events.is_empty() {
                break;
            }
        }
        if !(records.is_empty() && self.events.is_empty() && self.entities.is_empty()) {
            return Ok(Some(records));
        }
        let Some(id) = self.refusals.pop_front() else { return Ok(None) };
        let request = refusals::read(sql, id)?.into_iter();
        let shown = request.map(|request| present::unstored(&request.account, &request.body, VIEW.clearance));
        Ok(Some(shown.map(Record::RefusedRequest).collect()))
    }
}
