//! The metrics that are read from the store at each scrape, and so are the same on every replica.

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::accounts::Accounts;
use crate::clock::Time;
use crate::counters::METRIC_PREFIX;
use crate::groups::{Backlog, Group};
use crate::ops::Statistics;

type Sample = (Vec<(&'static str, String)>, i64);

/// Built afresh each time, so that a deleted group's series go with it.
pub fn registry(
    statistics: Option<&Statistics>,
    accounts: &Accounts,
    store_works: bool,
    now: Time,
) -> Registry {
    let mut registry = Registry::with_prefix(METRIC_PREFIX);
    let mut single = |name: &str, help: &str, value: i64| {
        let gauge: Gauge = Gauge::default();
        gauge.set(value);
        registry.register(name, help, gauge);
    };
    single(
        "store_up",
        "Whether the store can be read and written",
        (store_works && statistics.is_some()).into(),
    );
    let Some(statistics) = statistics else { return registry };
    single("store_events", "Events in the log", statistics.events as i64);
    single("store_size_bytes", "The size of the store's tables and indexes", statistics.bytes);
    let (damaged, passed_over) = statistics.damaged;
    single("damaged_events", "Events found damaged, and neither mended nor passed over", damaged);
    single("passed_over_events", "Damaged events that readers go on without", passed_over);
    if let Some(retention) = &statistics.retention {
        single(
            "retention_overdue_seconds",
            "How far expiry is behind its policy",
            retention.overdue.num_seconds(),
        );
        single(
            "retention_skipped_seconds",
            "Time that does not count towards events' age",
            retention.skipped.num_seconds(),
        );
    }

    let mut family = |name: &str, help: &str, samples: Vec<Sample>| {
        let family: Family<_, Gauge> = Family::default();
        samples.iter().for_each(|(labels, value)| _ = family.get_or_create(labels).set(*value));
        registry.register(name, help, family);
    };
    let has_events =
        accounts.active.iter().map(|account| &account.name).map(|account| {
            (vec![("account", account.clone())], statistics.accounts.contains(account).into())
        });
    family(
        "account_has_events",
        "Whether an account that takes webhooks has ever had an event",
        has_events.collect(),
    );
    let latest =
        statistics.latest.iter().map(|(account, kind, time)| of_kind(account, kind, time.timestamp()));
    family("last_event_timestamp_seconds", "When the last event was received", latest.collect());
    // A later sample replaces an earlier one, so that what has no conflict shows as 0.
    let none = statistics.latest.iter().map(|(account, kind, _)| (account, kind, 0));
    let conflicts = none
        .chain(statistics.conflicts.iter().map(|(account, kind, count)| (account, kind, *count)))
        .map(|(account, kind, count)| of_kind(account, kind, count));
    family("conflicts", "Entities whose events contradict each other", conflicts.collect());
    let deadlines =
        statistics.deadlines.iter().map(|(account, kind, time)| of_kind(account, kind, time.timestamp()));
    family(
        "next_due_timestamp_seconds",
        "The earliest deadline that waits for the merchant",
        deadlines.collect(),
    );
    let findings = statistics
        .findings
        .iter()
        .map(|(kind, finding, count)| (vec![("kind", kind.clone()), ("finding", finding.clone())], *count));
    family("findings", "Findings in the log that the present schemas still give", findings.collect());

    let pushes = statistics.groups.iter().filter(|(group, _)| group.is_push);
    let pushes = pushes.map(|(group, _)| of_group(&group.name, group.down.is_some().into()));
    family("push_down", "Whether a push's endpoint is down", pushes.collect());

    let held = statistics.retention.iter().flat_map(|retention| &retention.held);
    let held = held.map(|(group, span)| of_group(group, span.num_seconds()));
    family("retention_held_seconds", "How long expiry has waited for the group", held.collect());

    let mut by_group = |name: &str, help: &str, value: &dyn Fn(&Group, &Backlog) -> i64| {
        let sample = |(group, backlog): &(Group, Backlog)| of_group(&group.name, value(group, backlog));
        family(name, help, statistics.groups.iter().map(sample).collect());
    };
    by_group("group_lag", "Events neither acknowledged nor exhausted", &|_, backlog| backlog.lag as i64);
    by_group("group_oldest_unacknowledged_seconds", "The age of the oldest of those", &|_, backlog| {
        backlog.oldest_unacknowledged.map_or(0, |time| (now - time).num_seconds())
    });
    by_group("group_failed", "Deliveries whose last attempt failed", &|_, backlog| backlog.failed as i64);
    by_group("group_exhausted", "Failed deliveries with no attempts left", &|_, backlog| {
        backlog.exhausted as i64
    });
    by_group("group_members", "Connected members", &|_, backlog| backlog.members.len() as i64);
    by_group("group_paused", "Whether the group is paused", &|group, _| group.paused.into());
    registry
}

fn of_kind(account: &str, kind: &str, value: i64) -> Sample {
    (vec![("account", account.to_owned()), ("kind", kind.to_owned())], value)
}

fn of_group(group: &str, value: i64) -> Sample {
    (vec![("group", group.to_owned())], value)
}
