//! JSON Lines, for programs. Amounts are strings, so that no parser rounds them.

use std::io::Write;

use serde_json::{Map, Value};

use super::columns::{COLUMNS, Cell};

pub fn add(output: &mut impl Write, cells: &[Cell]) -> anyhow::Result<()> {
    let value = |cell: &Cell| match cell {
        Cell::Empty => Value::Null,
        Cell::Integer(integer) => (*integer).into(),
        _ => cell.spelling().into(),
    };
    let row = COLUMNS.iter().zip(cells).map(|((name, _), cell)| ((*name).to_owned(), value(cell)));
    serde_json::to_writer(&mut *output, &Map::from_iter(row))?;
    Ok(output.write_all(b"\n")?)
}
