//! Puts a backup in a store's place.
//!
//! All the work is done on a draft, which is a copy of the backup. One rename then makes that the store,
//! so a crash leaves the old store or the new one, and running it again is always safe.

mod carry;
mod swap;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tempfile::TempDir;

pub use self::carry::Carried;
use self::carry::Predecessor;
use super::backup;
use super::verify::{self, Finding};
use crate::access::Actor;
use crate::clock::Time;
use crate::db::sqlite::files::{self, Files};
use crate::db::sqlite::{offline, snapshot};
use crate::db::{Address, Location, LogId, Sql};
use crate::error::{Error, Result};
use crate::log::{self, Seq, times};
use crate::private_file;
use crate::store_format;

/// A restore that is ready, and has changed nothing yet.
pub struct Restore {
    pub backup: Contents,
    /// How many of the backup's events and entities are damaged, other than those that were passed over.
    pub faults: u64,
    pub replaced: Replaced,
    pub carried: Carried,
    draft: Draft,
    target: Target,
}

#[derive(Clone, Copy)]
pub struct Contents {
    pub log_id: LogId,
    pub events: u64,
    pub last_received: Option<Time>,
}

/// What is in the store's place.
#[derive(Clone, Copy)]
pub enum Replaced {
    Nothing,
    Store(Contents),
    /// Some of its revocations and erasures may have been read, but not for certain all.
    Damaged,
}

enum Target {
    Sqlite { files: Files, _lock: File },
    Postgres(Location),
}

struct Draft {
    files: Files,
    _folder: TempDir,
}

impl Restore {
    /// Blocks for as long as it takes to copy and check the backup. Any damage in it goes to `report`.
    pub async fn prepare(
        backup: &Path,
        store: &Address,
        actor: Actor,
        report: impl FnMut(Finding),
    ) -> anyhow::Result<Self> {
        ensure!(backup.is_file(), "there is no such file");
        let source = Files::of(backup)?;
        let target = match &store.location {
            Location::Sqlite(path) => {
                let files = Files::of(path)?;
                ensure!(!files.main.is_dir(), "the store is a folder");
                ensure!(files != source, "that is the store itself");
                let lock = files.lock().context("stop the bridge first")?;
                Target::Sqlite { files, _lock: lock }
            }
            location => Target::Postgres(location.clone()),
        };
        let draft = Draft::copy(&source, &target)?;
        let (contents, faults) = draft.check(store.log_id, report).context("the backup cannot be used")?;
        let (replaced, predecessor) = match &target {
            Target::Sqlite { files, .. } => Predecessor::read(files, contents.log_id)?,
            Target::Postgres(_) => (Replaced::Nothing, Predecessor::default()),
        };

        let (opened, closed) = store_format::open(&Location::Sqlite(draft.files.main.clone())).await?;
        let detail = format!("{}, with {} events", source.main.display(), contents.events);
        let restorer = actor.clone();
        opened.write(move |sql| restorer.record(sql, "restore", &detail)).await?;
        let carried = predecessor.carry_into(&opened, actor).await?;
        drop(opened);
        let _ = closed.await;
        offline::detach_wal(&draft.files.main)?;
        Ok(Self { backup: contents, faults, replaced, carried, draft, target })
    }

    /// Blocks, and returns where the replaced store is kept.
    pub fn finish(self) -> anyhow::Result<Option<PathBuf>> {
        match &self.target {
            Target::Sqlite { files, .. } => Ok(swap::swap(&self.draft.files.main, files)?),
            Target::Postgres(location) => {
                backup::to_postgres(&self.draft.files.main, None, location, |_, _| {}).map(|_| None)
            }
        }
    }
}

impl Draft {
    /// Copies bytes, since SQLite may write to a file that it opens, or beside it.
    fn copy(source: &Files, target: &Target) -> anyhow::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(Permissions::from_mode(0o700));
        let folder = match target {
            Target::Sqlite { files, .. } => {
                // The name is fixed, so that what an interrupted restore left does not pile up.
                let path = files.with_suffix(".restoring");
                ensure!(!source.main.starts_with(&path), "that is what an interrupted restore left");
                let _ = fs::remove_dir_all(&path);
                builder
                    .prefix(path.file_name().unwrap_or_default())
                    .rand_bytes(0)
                    .tempdir_in(files.folder())?
            }
            Target::Postgres(_) => builder.tempdir()?,
        };
        let files = Files::of(&folder.path().join("draft.db"))?;
        let lock = File::open(source.lock_file()).ok();
        ensure!(
            lock.as_ref().is_none_or(|lock| lock.try_lock_shared().is_ok()),
            "the backup is a store that is in use; copy it with `waffo-bridge backup`"
        );
        // A store that an earlier restore kept aside has its last commits in a `-wal`.
        for (from, to) in [(source.main.clone(), files.main.clone()), (source.wal(), files.wal())] {
            if files::size(&from)? > 0 {
                std::io::copy(&mut File::open(from)?, &mut private_file::open_or_create(&to)?)?;
            }
        }
        Ok(Self { files, _folder: folder })
    }

    fn check(&self, expected: Option<LogId>, report: impl FnMut(Finding)) -> anyhow::Result<(Contents, u64)> {
        snapshot::check_length(&self.files.main)?;
        let mut store = offline::inspect(&self.files, None)?.context("it is empty")?;
        backup::check_not_half_upgraded(&mut store)?;
        let contents = Contents::of(&mut store)?;
        LogId::check(expected, Some(contents.log_id))?;
        snapshot::check_whole(&self.files.main)?;
        Ok((contents, verify::verify_contents(&mut store, report)?.faults))
    }
}

impl Contents {
    fn of(sql: &mut Sql) -> Result<Self> {
        let head = log::head(sql)?;
        Ok(Self {
            log_id: LogId::of(sql)?,
            events: head.events_since(Seq::START),
            // The log may be empty, or that row damaged.
            last_received: match times::received_at(sql, head) {
                Err(Error::Damaged(_)) => None,
                time => Some(time?),
            },
        })
    }
}
