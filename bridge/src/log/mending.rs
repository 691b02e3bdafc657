//! Makes damaged events whole from a body that Waffo has sent again.

use bytes::Bytes;

use super::event::StoredEvent;
use super::position::Seq;
use super::row::{COLUMNS, EventRow};
use super::{bodies, checked, damaged, recount};
use crate::accounts::Signed;
use crate::db::{LogId, Row, Sql, Value, params};
use crate::digest::Digest;
use crate::entities::{self, identity};
use crate::error::{Damage, Result};

/// A verified webhook whose content the log had already.
pub struct Resent {
    account: String,
    kind: &'static str,
    entity_key: String,
    content: Digest,
    signature: Vec<u8>,
    body: Bytes,
}

impl Resent {
    pub fn of(Signed { account, body, signature, facts, content, .. }: &Signed) -> Self {
        Self {
            account: account.clone(),
            kind: facts.kind_name(),
            entity_key: identity::entity_key(account, facts, *content),
            content: *content,
            signature: signature.clone(),
            body: body.clone(),
        }
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        1024 + self.body.len()
    }

    /// The damaged events that have this content. A status that recurs can have several.
    pub fn damaged_copies(&self, sql: &mut Sql) -> Result<Vec<Damage>> {
        let Some(entity) = entities::stated_number(sql, &self.entity_key)? else { return Ok(Vec::new()) };
        let same = "SELECT seq FROM events WHERE entity = $1 AND content = $2";
        let seqs: Vec<Seq> = sql.all(same, params![entity, &self.content])?;
        seqs.into_iter().filter_map(|seq| damaged::examine(sql, seq).transpose()).collect()
    }

    /// Makes event `seq` whole, and returns its id. `None` if its row has lost what this body cannot tell.
    pub fn mend(&self, sql: &mut Sql, seq: Seq) -> Result<Option<Digest>> {
        let row = match checked::rows(sql, &[seq])?.pop() {
            Some(Ok(row)) => Some(row),
            _ => self.restored_row(sql, seq)?,
        };
        let is_this = |event: &StoredEvent| event.content == self.content && event.account == self.account;
        let Some(mut row) = row.filter(|row| is_this(&row.event)) else { return Ok(None) };
        // An erasure marks the entity first, and may then have failed at this very event.
        let entity = recount::find_entities(sql, [&self.entity_key])?;
        row.event.erased |= entity.iter().any(|entity| entity.state.erased);
        let id = row.event.id;
        bodies::rewrite(sql, row, &self.signature, &self.body).map(|()| Some(id))
    }

    /// The row with the columns that follow from the body put back, if it then passes its own checksum.
    fn restored_row(&self, sql: &mut Sql, seq: Seq) -> Result<Option<EventRow>> {
        let stored =
            sql.first::<Row>(&format!("SELECT {COLUMNS} FROM events WHERE seq = $1"), params![seq])?;
        let facts = waffo_schemas::facts(&self.body);
        let status = facts.stated_status().unwrap_or_default().to_owned();
        let restore = |(column, stored): (&str, Value<'static>)| match column.trim() {
            "account" => self.account.clone().into(),
            "kind" => self.kind.into(),
            "id" => self.content.0.to_vec().into(),
            "entity_key" => self.entity_key.clone().into(),
            "status" => status.clone().into(),
            _ => stored,
        };
        let values =
            Vec::from_iter(COLUMNS.split(',').zip(stored.into_iter().flat_map(|row| row.0)).map(restore));
        Ok(EventRow::checked(LogId::of(sql)?, seq, Row(values.into_iter())))
    }
}
