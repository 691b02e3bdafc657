//! Prints for people and for programs. Text from a body or a consumer never reaches a terminal raw.

use waffo_proto::bridge::v1::Event;

pub use crate::clock::show as time;
use crate::{protobuf_json, wording};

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

/// JSON escapes only some control characters; the same escape is valid for the rest.
pub fn print_json(message: &impl prost::Name) -> anyhow::Result<()> {
    Ok(say!("{}", escape(&serde_json::to_string_pretty(&protobuf_json::of(message)?)?, |c| c == '\n'))?)
}

pub fn print_json_line(message: &impl prost::Name) -> anyhow::Result<()> {
    Ok(say!("{}", printable(&protobuf_json::of(message)?.to_string()))?)
}

pub fn event_cells(event: &Event) -> [String; 5] {
    [
        time(event.receive_time),
        event.id.clone(),
        event.entity_key.clone(),
        event.status.clone(),
        wording::remarks(event).join(", "),
    ]
}

pub fn event_line(event: &Event) -> String {
    printable(event_cells(event).join("  ").trim_end())
}

/// Prints aligned columns, or `if_empty` when there are no rows.
pub fn print_table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    if_empty: &str,
) -> anyhow::Result<()> {
    let table = table(header, rows);
    Ok(say!("{}", if table.is_empty() { if_empty.to_owned() } else { table.trim_fmt() })?)
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> comfy_table::Table {
    let mut table = comfy_table::Table::new();
    table
        .load_preset(comfy_table::presets::NOTHING)
        .set_header(header)
        .add_rows(rows.map(|row| row.map(|cell| printable(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table
}

/// A filter or a limit, where naming nothing means everything.
pub fn list_or_all(names: &[String]) -> String {
    if names.is_empty() { "all".to_owned() } else { names.join(",") }
}
