//! Sorts more records than fit in memory.
//!
//! They go to a private SQLite database, which keeps a few megabytes in memory and the rest in temporary files.
//! Those have no name, so nothing is left behind however the process ends.

use std::marker::PhantomData;

use prost::Message;
use rusqlite::Connection;

use crate::error::{Error, Result};

pub struct Sorter<T> {
    scratch: Connection,
    length: u64,
    records: PhantomData<T>,
}

impl<T: Message + Default> Sorter<T> {
    pub fn new() -> Result<Self> {
        let scratch = Connection::open("").map_err(failure)?;
        let setup = "PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF;
                     CREATE TABLE unsorted (key BLOB, record BLOB); BEGIN";
        scratch.execute_batch(setup).map_err(failure)?;
        Ok(Self { scratch, length: 0, records: PhantomData })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn add(&mut self, key: impl AsRef<[u8]>, record: &T) -> Result<()> {
        let insert = self.scratch.prepare_cached("INSERT INTO unsorted (key, record) VALUES (?, ?)");
        insert
            .and_then(|mut insert| insert.execute((key.as_ref(), record.encode_to_vec())))
            .map_err(failure)?;
        self.length += 1;
        Ok(())
    }

    /// Visits the records of each key together: keys in order, and a key's records as they were added.
    pub fn for_each_group(self, mut visit: impl FnMut(Vec<T>) -> Result<()>) -> Result<()> {
        let select = self.scratch.prepare("SELECT key, record FROM unsorted ORDER BY key, rowid");
        let mut select = select.map_err(failure)?;
        let (mut group, mut group_key) = (Vec::new(), Vec::new());
        for row in select.query_map([], |row| <(Vec<u8>, Vec<u8>)>::try_from(row)).map_err(failure)? {
            let (key, record) = row.map_err(failure)?;
            if key != group_key && !group.is_empty() {
                visit(std::mem::take(&mut group))?;
            }
            group_key = key;
            group.push(T::decode(&*record).map_err(failure)?);
        }
        if group.is_empty() { Ok(()) } else { visit(group) }
    }
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("the export's temporary files failed: {cause}. Has the bridge's TMPDIR room?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_come_in_order_of_key_and_keep_the_order_of_their_records() {
        let mut sorter = Sorter::<u32>::new().unwrap();
        for (key, record) in [("b", 9), ("", 0), ("ab", 5), ("b", 1), ("a", 7), ("b", 4)] {
            sorter.add(key, &record).unwrap();
        }
        let mut groups = Vec::new();
        let collect = |group| {
            groups.push(group);
            Ok(())
        };
        sorter.for_each_group(collect).unwrap();
        assert_eq!(groups, [vec![0], vec![7], vec![5], vec![9, 1, 4]]);
    }
}
