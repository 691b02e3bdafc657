//! Finds the subjects that are the same money under different names, and lets one of them speak for it.
//!
//! - The linked cases of a dispute: the last round speaks.
//! - Something that a body gave no id: any other subject with its request id, or its period and amount, speaks.

use std::collections::HashMap;

use bigdecimal::BigDecimal;
use waffo_proto::bridge::v1::Movement;

use super::mentions::{Mention, Source};
use super::sorter::Sorter;
use crate::digest::Digest;
use crate::error::Result;

/// A case that names an earlier one is of this round at least, whatever it states.
const SECOND_ROUND: u32 = 2;

#[derive(Clone, PartialEq, prost::Message)]
struct Entrant {
    #[prost(uint32, tag = "1")]
    rank: u32,
    #[prost(string, tag = "2")]
    subject: String,
    #[prost(string, optional, tag = "3")]
    follows: Option<String>,
    /// What is booked if it wins.
    #[prost(message, optional, tag = "4")]
    row: Option<Movement>,
}

pub struct Contests {
    entrants: Sorter<Entrant>,
    /// Leads from each linked case towards the one that stands for its dispute, which leads to itself. This is
    /// all that an export keeps in memory: 64 bytes for a dispute whose second round has its own id.
    disputes: HashMap<Digest, Digest>,
    has_nameless: bool,
}

impl Contests {
    pub fn new() -> Result<Self> {
        Ok(Self { entrants: Sorter::new()?, disputes: HashMap::new(), has_nameless: false })
    }

    /// Must see every mention before anything [enters](Self::enter).
    pub fn note(&mut self, mention: &Mention) {
        self.has_nameless |= mention.nameless;
        if let Some(earlier) = &mention.follows {
            let [later, earlier] =
                [&mention.subject, earlier].map(|case| self.dispute_of(case).unwrap_or(digest(case)));
            self.disputes.extend([(later, earlier), (earlier, earlier)]);
        }
    }

    /// Takes a subject's main row, and gives it back unless it has to wait for [`Self::decide`].
    pub fn enter(
        &mut self,
        mentions: &[Mention],
        round: u32,
        row: Option<Movement>,
    ) -> Result<Option<Movement>> {
        let Some(Mention { subject, nameless, .. }) = mentions.first().cloned() else { return Ok(row) };
        if let Some(dispute) = self.dispute_of(&subject) {
            let follows = mentions.iter().filter_map(|mention| mention.follows.clone()).max();
            let states_round = mentions.iter().any(|mention| mention.round.is_some());
            let rank = if follows.is_some() && !states_round { SECOND_ROUND } else { round };
            return self.entrants.add(dispute.0, &Entrant { rank, subject, follows, row }).map(|()| None);
        }
        let Some(stated) = row.as_ref().filter(|_| self.has_nameless) else { return Ok(row) };
        let is_extra = mentions.iter().any(|mention| mention.source() == Source::TopUpOrRepayment);
        let mut aliases = aliases(stated, is_extra).into_iter().flatten();
        if !nameless {
            let claim = Entrant { rank: 1, ..Entrant::default() };
            return aliases.try_for_each(|alias| self.entrants.add(alias.0, &claim)).map(|()| row);
        }
        let Some(alias) = aliases.next() else { return Ok(row) };
        self.entrants.add(alias.0, &Entrant { rank: 0, subject, follows: None, row }).map(|()| None)
    }

    pub fn decide(self, mut book: impl FnMut(Movement) -> Result<()>) -> Result<()> {
        self.entrants.for_each_group(|entrants| {
            let is_last = |entrant: &Entrant| {
                entrants.iter().all(|other| other.follows.as_ref() != Some(&entrant.subject))
            };
            // Waffo's ids rise with time.
            let winner =
                entrants.iter().max_by_key(|entrant| (entrant.rank, is_last(entrant), &entrant.subject));
            winner.and_then(|winner| winner.row.clone()).map_or(Ok(()), &mut book)
        })
    }

    fn dispute_of(&self, case: &str) -> Option<Digest> {
        let mut at = *self.disputes.get(&digest(case))?;
        while let Some(&next) = self.disputes.get(&at).filter(|next| **next != at) {
            at = next;
        }
        Some(at)
    }
}

fn digest(case: &str) -> Digest {
    Digest::of(&[case.as_bytes()])
}

/// The other things that identify a row, surest first. A top-up or repayment is not its period's charge.
fn aliases(row: &Movement, is_extra: bool) -> [Option<Digest>; 2] {
    let alias = |name: &str, detail: &str| {
        let parts = [row.account.as_str(), &row.r#type, name, detail];
        (!name.is_empty()).then(|| Digest::of(&parts.map(str::as_bytes)))
    };
    // Another order may name the period too, such as one for nothing that checks a new card.
    let amount = row.amount().parse::<BigDecimal>().unwrap_or_default().normalized();
    let period = row.period.filter(|_| !is_extra).map(|period| format!("{period} {amount}"));
    [alias(&row.request_id, ""), period.and_then(|period| alias(&row.subscription_id, &period))]
}
