//! The rules that pace the probes of an endpoint that is down, and choose their deliveries.

use std::collections::VecDeque;
use std::time::Duration;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Bounds what is remembered, and how many deliveries a probe chooses from.
const MOST_KEYS: usize = 256;

/// What one replica has seen of an endpoint since it last answered.
#[derive(Default)]
pub struct Outage {
    failures: u32,
    /// The ordering keys that have been tried, the latest last.
    tried: VecDeque<String>,
    suspect: Option<String>,
}

/// Why a member left its group, where that was the endpoint's doing.
#[derive(Default)]
pub struct Setback {
    /// The ordering keys that were tried.
    pub keys: Vec<String>,
    /// One of them whose event may be what breaks the endpoint.
    pub suspect: Option<String>,
    pub summary: String,
    pub retry_after: Option<Duration>,
    pub is_gone: bool,
}

impl Outage {
    pub fn is_on(&self) -> bool {
        self.failures > 0
    }

    /// Returns the wait before the next probe.
    pub fn note(&mut self, Setback { keys, suspect, retry_after, .. }: Setback) -> Duration {
        self.suspect = suspect;
        self.tried.retain(|key| !keys.contains(key));
        self.tried.extend(keys);
        self.tried.drain(..self.tried.len().saturating_sub(MOST_KEYS));
        let wait = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(self.failures)).min(LONGEST_WAIT);
        self.failures = self.failures.saturating_add(1);
        wait.max(retry_after.unwrap_or_default())
    }

    /// How many deliveries to ask for, so that one of them has a key that is yet to be tried.
    pub fn choice_needed(&self) -> usize {
        self.tried.len() + 1
    }

    /// A probe takes keys in the order of this: the suspect, those never tried, and those tried longest ago.
    pub fn turn_of(&self, key: &str) -> impl Ord + use<> {
        (self.suspect.as_deref() != Some(key), self.tried.iter().position(|tried| tried == key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setback(keys: &[&str]) -> Setback {
        Setback { keys: keys.iter().map(ToString::to_string).collect(), ..Setback::default() }
    }

    fn offered(outage: &Outage) -> Vec<&'static str> {
        let mut keys = Vec::from_iter(["a", "b", "c"].into_iter().take(outage.choice_needed()));
        keys.sort_by_key(|key| outage.turn_of(key));
        keys
    }

    #[test]
    fn through_an_hour_of_outage_the_keys_take_turns_at_a_modest_pace() {
        let (mut outage, mut waited, mut probed) = (Outage::default(), Duration::ZERO, String::new());
        while waited < Duration::from_secs(3600) {
            let key = offered(&outage)[0];
            waited += outage.note(setback(&[key]));
            probed += key;
        }
        assert!(probed.starts_with(&"abc".repeat(100)) && probed.len() < 400, "{probed}");
    }

    #[test]
    fn a_suspect_goes_first_and_a_fresh_key_after_it() {
        let mut outage = Outage::default();
        outage.note(Setback { suspect: Some("b".into()), ..setback(&["a", "b"]) });
        assert_eq!(offered(&outage), ["b", "c", "a"]);
    }

    #[test]
    fn waits_double_up_to_a_limit_and_are_never_shorter_than_was_asked() {
        let mut outage = Outage::default();
        let waits = [(); 9].map(|()| outage.note(setback(&["a"])).as_millis());
        assert_eq!(waits, [100, 200, 400, 800, 1_600, 3_200, 6_400, 10_000, 10_000]);
        assert_eq!(
            outage.note(Setback { retry_after: Some(LONGEST_WAIT * 6), ..setback(&[]) }),
            LONGEST_WAIT * 6
        );
    }
}
