//! The rules that tell an endpoint which is down from an event which breaks it, and that pace the probes.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Bounds what is remembered, and how many deliveries a probe chooses from.
const MOST_KEYS: usize = 256;

/// What one replica has seen of an endpoint's outages.
#[derive(Default)]
pub struct Outage {
    /// How often the endpoint was found down since it last answered.
    failures: u32,
    /// The ordering keys that have been tried since then, the latest last.
    tried: VecDeque<String>,
    /// The events that found it unavailable, and whether it has taken another since it was last down.
    suspects: HashMap<String, bool>,
}

impl Outage {
    pub fn is_on(&self) -> bool {
        self.failures > 0
    }

    /// The endpoint answered, though perhaps with a refusal.
    pub fn end(&mut self) {
        self.failures = 0;
        self.tried.clear();
    }

    pub fn note_taken(&mut self, event: &str) {
        self.suspects.remove(event);
        self.suspects.values_mut().for_each(|others_passed| *others_passed = true);
    }

    /// For an event that finds the endpoint unavailable: whether that is its own fault. It is if that has
    /// happened to it before, and the endpoint has taken another event in between.
    pub fn blames(&mut self, event: &str) -> bool {
        let is_to_blame = self.suspects.remove(event) == Some(true);
        if !is_to_blame {
            // Those that another replica delivers are never taken off.
            if self.suspects.len() >= MOST_KEYS {
                self.suspects.clear();
            }
            self.suspects.insert(event.to_owned(), false);
        }
        is_to_blame
    }

    /// Notes that these keys found the endpoint down, once no request is left in flight. Returns the wait before
    /// the next probe.
    pub fn note_down(&mut self, keys: Vec<String>, retry_after: Option<Duration>) -> Duration {
        self.suspects.values_mut().for_each(|others_passed| *others_passed = false);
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

    /// The key to probe with is the one with the least of this: never tried, or else tried longest ago.
    pub fn last_try(&self, key: &str) -> Option<usize> {
        self.tried.iter().position(|tried| tried == key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn down(outage: &mut Outage, key: &str) -> Duration {
        outage.note_down(vec![key.to_owned()], None)
    }

    #[test]
    fn an_hour_of_outage_blames_no_event_and_probes_every_key_in_turn() {
        let (mut outage, mut waited, mut probed) = (Outage::default(), Duration::ZERO, String::new());
        while waited < Duration::from_secs(3600) {
            let offered = ["a", "b", "c"].into_iter().take(outage.choice_needed());
            let key = offered.min_by_key(|key| outage.last_try(key)).unwrap();
            assert!(!outage.blames(key));
            waited += down(&mut outage, key);
            probed += key;
        }
        assert!(probed.starts_with(&"abc".repeat(100)) && probed.len() < 400, "{probed}");
    }

    #[test]
    fn an_event_is_blamed_once_for_each_time_that_it_fails_on_both_sides_of_a_success() {
        let mut outage = Outage::default();
        for _ in 0..3 {
            assert!(!outage.blames("bad"));
            down(&mut outage, "bad");
            outage.note_taken("good");
            assert!(outage.blames("bad"));
        }
    }

    #[test]
    fn a_success_that_was_in_flight_when_the_endpoint_went_down_proves_nothing() {
        let mut outage = Outage::default();
        assert!(!outage.blames("early"));
        outage.note_taken("finished during the shutdown");
        down(&mut outage, "early");
        assert!(!outage.blames("early"));
    }

    #[test]
    fn waits_double_up_to_a_limit_and_start_again_and_are_never_shorter_than_was_asked() {
        let mut outage = Outage::default();
        let waits = [(); 9].map(|()| down(&mut outage, "a").as_millis());
        assert_eq!(waits, [100, 200, 400, 800, 1_600, 3_200, 6_400, 10_000, 10_000]);
        outage.end();
        assert_eq!((outage.is_on(), down(&mut outage, "a")), (false, FIRST_WAIT));
        assert_eq!(outage.note_down(Vec::new(), Some(LONGEST_WAIT * 6)), LONGEST_WAIT * 6);
    }
}
