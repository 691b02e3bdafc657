//! One group that starts the whole log behind and catches up, and then searches of the logs that it leaves.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;
use waffo_proto::bridge::v1::*;
use waffo_tests::{Bridge, joining, order_id};

use crate::figure::Figure;

const GROUP: &str = "bench";
const IN_FLIGHT: u32 = 1_000;
/// One delivery in this many fails for good, so that the log has rare rows to find.
const FAILS_EVERY: usize = 1_000;
/// A search is timed around this many events, spread over the log.
const SAMPLES: usize = 21;

/// Takes a newly started bridge that holds `count` events. Returns a sample of them too.
pub async fn run(bridge: &Bridge, count: usize) -> Result<(Vec<Figure>, Vec<Event>)> {
    let idle = bridge.process.memory();
    bridge.create_group(GROUP, &[], Duration::from_secs(60)).await;
    let (elapsed, samples) = catch_up(bridge, count).await?;
    let peak_mb = bridge.process.memory().peak_mb;
    let acks = count - count.div_ceil(FAILS_EVERY);
    let mut figures = vec![
        Figure { name: "stored acks", value: acks as f64 / elapsed.as_secs_f64(), unit: "acks/s" },
        Figure { name: "peak memory", value: peak_mb, unit: "MB" },
        Figure { name: "of which the group", value: peak_mb - idle.resident_mb, unit: "MB" },
    ];
    figures.extend(event_searches(bridge, &samples).await?);
    figures.extend(delivery_searches(bridge, &samples).await?);
    Ok((figures, samples))
}

/// Returns how long one member takes until its last ack is stored, and a sample of the events.
async fn catch_up(bridge: &Bridge, count: usize) -> Result<(Duration, Vec<Event>)> {
    let (started, mut samples, mut seen) = (Instant::now(), Vec::new(), 0);
    let mut member = bridge.join(Join { max_in_flight: IN_FLIGHT, ..joining(GROUP) }).await;
    while seen < count {
        let (batch, mut handled) = (member.batch().await, Vec::new());
        for delivery in &batch {
            if seen % count.div_ceil(SAMPLES) == 0 {
                samples.extend(delivery.event.clone());
            }
            if seen % FAILS_EVERY == 0 {
                member.nack(delivery, "on purpose")
            } else {
                handled.push(delivery)
            }
            seen += 1;
        }
        member.ack(handled);
    }
    member.leave().await;
    let (elapsed, group) = (started.elapsed(), bridge.group(GROUP).await);
    ensure!((group.lag, group.failed) == (0, count.div_ceil(FAILS_EVERY) as u64), "not caught up: {group:?}");
    Ok((elapsed, samples))
}

async fn event_searches(bridge: &Bridge, samples: &[Event]) -> Result<Vec<Figure>> {
    let (mut events, mut admin) = (EventServiceClient::new(bridge.channel().await), bridge.admin().await);
    let timeline = time("timeline", samples, true, async |event| {
        let request = GetTimelineRequest { id: order_id(event).into(), ..Default::default() };
        Ok(events.get_timeline(request).await?.into_inner().events.len())
    });
    let mut figures = vec![timeline.await?];
    let searches: [Search<ListEventsRequest>; _] = [
        ("events", true, |_, _| {}),
        ("  by kind", true, |request, event| request.kinds = vec![event.kind.clone()]),
        ("  by status", true, |request, event| request.status.clone_from(&event.status)),
        ("  by absent status", false, |request, _| request.status = "ORDER_CLOSE".into()),
        ("  by id", true, |request, event| request.id = order_id(event).into()),
        ("  by time", true, |request, event| request.received = through(event)),
    ];
    for (name, finds, narrow) in searches {
        let page = time(name, samples, finds, async |event| {
            let mut request = ListEventsRequest::default();
            narrow(&mut request, event);
            Ok(admin.list_events(request).await?.into_inner().events.len())
        });
        figures.push(page.await?);
    }
    Ok(figures)
}

async fn delivery_searches(bridge: &Bridge, samples: &[Event]) -> Result<Vec<Figure>> {
    let (mut admin, mut figures) = (bridge.admin().await, Vec::new());
    let searches: [Search<DeliveryFilter>; _] = [
        ("deliveries", true, |_, _| {}),
        ("  by group", true, |filter, _| filter.group = GROUP.into()),
        ("  by kind", true, |filter, event| filter.kinds = vec![event.kind.clone()]),
        ("  by absent kind", false, |filter, _| filter.kinds = vec!["refund".into()]),
        ("  succeeded", true, |filter, _| filter.set_status(DeliveryStatus::Success)),
        ("  failed", true, |filter, _| filter.set_status(DeliveryStatus::Failed)),
        ("  pending", false, |filter, _| filter.set_status(DeliveryStatus::Pending)),
        ("  by order id", true, |filter, event| filter.order_id = order_id(event).into()),
        ("  by time", true, |filter, event| filter.created = through(event)),
    ];
    for (name, finds, narrow) in searches {
        let page = time(name, samples, finds, async |event| {
            let mut request = ListDeliveriesRequest::default();
            narrow(request.filter.insert(DeliveryFilter::default()), event);
            Ok(admin.list_deliveries(request).await?.into_inner().deliveries.len())
        });
        figures.push(page.await?);
    }
    Ok(figures)
}

/// Its name, whether it should find anything, and how it narrows a request.
type Search<Request> = (&'static str, bool, fn(&mut Request, &Event));

/// All time up to a second after `event`.
fn through(event: &Event) -> Option<TimeRange> {
    let end_time =
        event.receive_time.map(|time| prost_types::Timestamp { seconds: time.seconds + 1, ..time });
    Some(TimeRange { start_time: None, end_time })
}

/// The median time of `search`, which returns how many rows it found.
async fn time(
    name: &'static str,
    samples: &[Event],
    finds: bool,
    mut search: impl AsyncFnMut(&Event) -> Result<usize>,
) -> Result<Figure> {
    let mut times = Vec::new();
    for event in samples {
        let started = Instant::now();
        let rows = search(event).await?;
        times.push(started.elapsed());
        ensure!((rows > 0) == finds, "`{}` found {rows} rows", name.trim());
    }
    times.sort();
    Ok(Figure { name, value: times[times.len() / 2].as_secs_f64() * 1e3, unit: "ms" })
}
