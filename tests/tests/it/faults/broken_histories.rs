//! The checker can fail: each history here is what one kind of broken bridge would leave.

use super::history::Violation::*;
use super::history::{ATTEMPTS, Ending, Entry, History, Step, Violation};

/// Three events of one key, with nothing wrong. The last is exhausted.
fn sound() -> History {
    let orders = ["A", "B", "C"].map(String::from);
    let entry = |order: &String| Entry { order: order.clone(), id: format!("id-{order}"), key: "S".into() };
    let log = Vec::from_iter(orders.iter().map(entry));
    let endings = [Ending::Succeeded, Ending::Succeeded, Ending::Exhausted { attempts: ATTEMPTS }];
    let (received, acked) =
        (|order: &str| Step::Received(order.into()), |order: &str| Step::Acked(order.into()));
    History {
        sent: orders.clone().into(),
        acknowledged: orders.clone().into(),
        readers: vec![log.clone(), log.clone()],
        steps: vec![received("A"), acked("A"), received("B"), acked("B"), received("C")],
        endings: orders.into_iter().zip(endings).collect(),
        log,
        ..History::default()
    }
}

fn after(damage: impl FnOnce(&mut History)) -> Vec<Violation> {
    let mut history = sound();
    damage(&mut history);
    history.violations()
}

#[test]
fn a_sound_history_passes_with_a_stale_delivery_or_a_lost_reply() {
    assert_eq!(sound().violations(), []);
    assert_eq!(after(|history| history.steps.push(Step::Received("A".into()))), []);
    assert_eq!(after(|history| _ = history.acknowledged.remove("B")), []);
}

#[test]
fn acknowledging_before_the_commit_is_caught() {
    let crash_after_the_reply = |history: &mut History| {
        history.sent.insert("D".into());
        history.acknowledged.insert("D".into());
    };
    assert_eq!(after(crash_after_the_reply), [Lost("D".into())]);
}

#[test]
fn numbering_without_the_lock_is_caught() {
    // B took its number first and committed last, so a live reader had passed it.
    assert_eq!(after(|history| _ = history.readers[1].remove(1)), [Gap { reader: 1, position: 1 }]);
    // Two replicas each found that C was new.
    let stored_twice = |history: &mut History| {
        history.log.push(history.log[2].clone());
        history.readers.fill(history.log.clone());
    };
    assert_eq!(after(stored_twice), [Duplicated("C".into())]);
}

#[test]
fn a_reader_that_is_reordered_cut_short_or_turned_away_is_caught() {
    assert_eq!(after(|history| history.readers[0].swap(0, 1)), [Gap { reader: 0, position: 0 }]);
    assert_eq!(after(|history| history.readers[0].truncate(2)), [Gap { reader: 0, position: 2 }]);
    assert_eq!(after(|history| history.refused_cursors.push("c".into())), [CursorRefused("c".into())]);
}

#[test]
fn an_event_that_nobody_sent_is_caught() {
    assert_eq!(after(|history| _ = history.sent.remove("B")), [Invented("B".into())]);
}

#[test]
fn readers_that_hurt_intake_are_caught() {
    assert_eq!(
        after(|history| history.refused_for_readers.push("B".into())),
        [ReadersHurtIntake("B".into())]
    );
}

#[test]
fn a_group_that_drops_or_reorders_is_caught() {
    assert_eq!(after(|history| _ = history.endings.remove("B")), [Unsettled("B".into())]);
    assert_eq!(after(|history| _ = history.steps.remove(3)), [SucceededWithNoAck("B".into())]);
    assert_eq!(after(|history| history.steps.swap(1, 2)), [Overtook("B".into())]);
    let early = Ending::Exhausted { attempts: 1 };
    assert_eq!(after(|history| _ = history.endings.insert("C".into(), early)), [ExhaustedEarly("C".into())]);
}
