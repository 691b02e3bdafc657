//! Prints for people and for programs. Text from a body or a consumer never reaches a terminal raw.

use std::sync::LazyLock;

use anyhow::Context;
use chrono::{DateTime, SecondsFormat};
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MessageDescriptor};
use prost_types::Timestamp;
use serde_json::Value;
use waffo_proto::bridge::v1::Event;

/// Like `println!`, but a closed pipe is an error to return and not a panic.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), $($format)*)
    }};
}
pub(super) use say;

/// Spells out control characters and those that reorder text.
pub fn printable(text: &str) -> String {
    escape(text, |_| false)
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let steers = c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if steers && !keep(c) { safe.push_str(&format!("\\u{:04x}", u32::from(c))) } else { safe.push(c) }
    }
    safe
}

/// The protobuf JSON form of a `waffo.bridge.v1` message.
pub fn to_json<M: prost::Message>(message: &M) -> anyhow::Result<Value> {
    static POOL: LazyLock<Option<DescriptorPool>> =
        LazyLock::new(|| DescriptorPool::decode(waffo_proto::FILE_DESCRIPTOR_SET).ok());
    let name = std::any::type_name::<M>().rsplit("::").next().unwrap_or_default();
    let descriptor =
        POOL.as_ref().and_then(|pool| pool.get_message_by_name(&format!("waffo.bridge.v1.{name}")));
    let descriptor = descriptor.with_context(|| format!("no descriptor for {name}"))?;
    let mut json =
        serde_json::to_value(DynamicMessage::decode(descriptor.clone(), &message.encode_to_vec()[..])?)?;
    sort_maps(&mut json, &descriptor);
    Ok(json)
}

/// Fields keep the order of the `.proto` file, but a map's entries would differ from run to run.
fn sort_maps(json: &mut Value, message: &MessageDescriptor) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(|item| sort_maps(item, message)),
        Value::Object(entries) if message.is_map_entry() => entries.sort_keys(),
        Value::Object(fields) => {
            for (name, value) in fields {
                if let Some(Kind::Message(inner)) =
                    message.get_field_by_json_name(name).map(|field| field.kind())
                {
                    sort_maps(value, &inner);
                }
            }
        }
        _ => {}
    }
}

/// JSON escapes only some control characters; the same escape is valid for the rest.
pub fn print_json(message: &impl prost::Message) -> anyhow::Result<()> {
    Ok(say!("{}", escape(&serde_json::to_string_pretty(&to_json(message)?)?, |c| c == '\n'))?)
}

pub fn print_json_line(message: &impl prost::Message) -> anyhow::Result<()> {
    Ok(say!("{}", printable(&to_json(message)?.to_string()))?)
}

pub fn time(time: Option<Timestamp>) -> String {
    let time = time.and_then(|time| DateTime::from_timestamp(time.seconds, 0));
    time.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)).unwrap_or_default()
}

/// What is unusual about an event, in a few words.
pub fn remarks(event: &Event) -> String {
    let count = |n: usize, noun: &str| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
    let remarks = [
        (event.stale, format!("stale (now {})", event.current_status)),
        (event.erased, "erased".to_owned()),
        (event.conflict, "conflict".to_owned()),
        (event.maybe_repeat, "maybe a repeat".to_owned()),
        (!event.changed_periods.is_empty(), count(event.changed_periods.len(), "changed period")),
        (!event.findings.is_empty(), count(event.findings.len(), "finding")),
    ];
    remarks
        .into_iter()
        .filter_map(|(applies, remark)| applies.then_some(remark))
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn event_cells(event: &Event) -> [String; 5] {
    [
        time(event.receive_time),
        event.id.clone(),
        event.entity_key.clone(),
        event.status.clone(),
        remarks(event),
    ]
}

pub fn event_line(event: &Event) -> String {
    printable(event_cells(event).join("  ").trim_end())
}

/// Fails unless a person at the terminal agrees.
pub fn confirm(question: &str) -> anyhow::Result<()> {
    anyhow::ensure!(
        std::io::IsTerminal::is_terminal(&std::io::stdin()),
        "nothing was changed; add --yes to go ahead"
    );
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    anyhow::ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
    Ok(())
}

/// Prints aligned columns, or `if_empty` when there are no rows.
pub fn print_table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    if_empty: &str,
) -> anyhow::Result<()> {
    let mut table = comfy_table::Table::new();
    table
        .load_preset(comfy_table::presets::NOTHING)
        .set_header(header)
        .add_rows(rows.map(|row| row.map(|cell| printable(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    Ok(say!("{}", if table.is_empty() { if_empty.to_owned() } else { table.trim_fmt() })?)
}

/// Calls `fetch` with a page size and token until the pages end or there are `limit` items.
pub async fn collect_pages<T>(
    limit: usize,
    mut fetch: impl AsyncFnMut(u32, String) -> anyhow::Result<(Vec<T>, String)>,
) -> anyhow::Result<Vec<T>> {
    let (mut items, mut token) = (Vec::new(), String::new());
    while items.len() < limit {
        let page;
        (page, token) = fetch((limit - items.len()).min(1000) as u32, token).await?;
        items.extend(page);
        if token.is_empty() {
            return Ok(items);
        }
    }
    eprintln!("Showing the first {limit}. There may be more; raise --limit to see them.");
    Ok(items)
}

/// A filter or a limit, where naming nothing means everything.
pub fn list_or_all(names: &[String]) -> String {
    if names.is_empty() { "all".to_owned() } else { names.join(",") }
}
