//! One state of an entity, and its place in the order of states.

use waffo_schemas::{Facts, Kind, Rank, Tier};

/// A time as the stored state holds it: microseconds since the Unix epoch.
pub type Micros = i64;

/// The round of a body that states none.
pub const FIRST_ROUND: u32 = 1;

/// Ranks are looked up afresh each time, so a status that the schemas learn later takes its true place.
#[derive(Clone, PartialEq, prost::Message)]
pub struct State {
    #[prost(string, tag = "1")]
    pub status: String,
    #[prost(bool, tag = "2")]
    is_sub_status: bool,
    #[prost(int64, optional, tag = "3")]
    pub update_time: Option<Micros>,
    #[prost(uint32, optional, tag = "4")]
    stated_round: Option<u32>,
}

impl State {
    pub fn stated_by(facts: &Facts) -> Option<Self> {
        Some(Self {
            status: facts.stated_status()?.to_owned(),
            is_sub_status: facts.sub_status.is_some(),
            update_time: facts.update_time.map(|time| time.timestamp_micros()),
            stated_round: facts.round,
        })
    }

    pub fn round(&self) -> u32 {
        self.stated_round.unwrap_or(FIRST_ROUND)
    }

    pub fn raise_round_to(&mut self, round: u32) {
        self.stated_round = Some(self.round().max(round));
    }

    pub fn rank(&self, kind: &Kind) -> Rank {
        if self.is_sub_status { kind.rank_sub_status(&self.status) } else { kind.rank(&self.status) }
    }

    pub fn is_open(&self, kind: &Kind) -> bool {
        self.rank(kind).tier == Tier::Open
    }

    pub fn order(&self, kind: &Kind) -> (u32, Tier, Option<Micros>, Option<usize>, &str) {
        let rank = self.rank(kind);
        (self.round(), rank.tier, self.update_time, rank.position, &self.status)
    }
}
