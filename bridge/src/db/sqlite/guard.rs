//! Checks at each commit that the store's files are still in place and whole, since otherwise the next start
//! would not find that commit. Once they are not, it saves what it can.

use std::path::Path;
use std::sync::Arc;

use rusqlite::Connection;

use super::files::{self, Files};
use super::header::{Header, Stamp};
use super::open_files::OpenFiles;
use super::snapshot;
use super::wal::{self, Wal};
use crate::error::Result;

/// SQLite's own checkpoints are off. They run inside the commit, and would fill a truncated file up again,
/// or write into another that was copied over it, before anybody had looked.
const FRAMES_PER_CHECKPOINT: u32 = 2000;

pub struct FileGuard {
    open: Arc<OpenFiles>,
    wal: Wal,
    /// This run's, and the last one's if the main file still had that at the start.
    stamps: [Stamp; 2],
    main_has_holes: bool,
    rescue: Rescue,
}

#[derive(PartialEq)]
enum Rescue {
    NotStarted,
    /// The files that are left hold everything. One that goes later changes that.
    NeedsRestartOnly,
    Done,
}

impl FileGuard {
    pub fn new(open: Arc<OpenFiles>, stamp: Stamp, connection: &Connection) -> Result<Self> {
        let page_size: u32 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
        let stamps = [stamp, Header::read(&open.main.file)?.stamp()];
        Ok(Self {
            wal: Wal::new(&open, page_size as usize)?,
            open,
            stamps,
            main_has_holes: false,
            rescue: Rescue::NotStarted,
        })
    }

    pub fn check(&mut self) -> Result<()> {
        self.open.check()?;
        let contents = self.check_contents();
        self.open.remember(contents)
    }

    pub fn after_commit(&mut self, connection: &Connection) -> Result<()> {
        let before = self.wal.index;
        self.check()?;
        if self.wal.index != before && self.wal.index.frames >= FRAMES_PER_CHECKPOINT {
            // The commit stands even if the checkpoint fails, as on a full disk.
            let _ = self.checkpoint(connection, "PASSIVE");
            self.check()?;
        }
        Ok(())
    }

    /// Returns whether a reader kept it from finishing.
    pub fn checkpoint(&mut self, connection: &Connection, mode: &str) -> Result<bool> {
        // If the file is cut short during the checkpoint, only a page that this leaves alone can show it.
        let (main, page_size) = (&self.open.main, self.wal.page_size);
        let pages = u32::try_from(main.check_size()? / page_size as u64).unwrap_or(u32::MAX);
        // After a compaction, the checkpoint itself cuts the file to the pages that are left.
        let kept: u32 = connection.pragma_query_value(None, "page_count", |row| row.get(0))?;
        main.may_shrink_to(u64::from(kept) * page_size as u64);
        let untouched_page = (1..=pages.min(kept)).rev().find(|page| !self.wal.pages.contains(page));
        let read =
            || untouched_page.map(|page| wal::read(main, u64::from(page - 1) * page_size as u64, page_size));
        let before = read().transpose()?;
        let blocked = connection.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| row.get(0));
        if read().transpose()? != before {
            self.main_has_holes = true;
            self.check()?;
        }
        Ok(blocked?)
    }

    /// Looks through the open descriptors, whatever the files are called by now.
    fn check_contents(&mut self) -> Result<()> {
        self.check_main_contents()?;
        self.wal.follow(&self.open)
    }

    fn check_main_contents(&self) -> Result<()> {
        let main = &self.open.main;
        main.check_size()?;
        let header = Header::read(&main.file)?;
        let is_ours = header.uses_wal() && self.stamps.contains(&header.stamp());
        if is_ours && !self.main_has_holes { Ok(()) } else { Err(main.overwritten()) }
    }

    /// If a file was lost, saves the events that can still be reached, and tells the operator what to do.
    pub fn rescue(&mut self, connection: &Connection) {
        let _ = self.check();
        let Some(loss) = self.open.loss().cloned().filter(|_| self.rescue != Rescue::Done) else { return };
        let (is_sound, files) = (self.check_contents().is_ok(), self.open.files.clone());
        let main_is_there = self.open.check_main_name().and_then(|()| self.check_main_contents()).is_ok();
        let wal = &self.open.wal;
        let wal_is_there = wal.check_name().and_then(|()| self.wal.check_last_frame(wal)).is_ok();
        // This makes the main file whole, wherever it is now.
        let mut fold = || is_sound && self.checkpoint(connection, "FULL") == Ok(false);
        let needs_no_wal = !(main_is_there && wal_is_there)
            && fold()
            && files::size(&files.wal()).is_ok_and(|size| size == 0);

        if main_is_there && (wal_is_there || needs_no_wal) {
            if std::mem::replace(&mut self.rescue, Rescue::NeedsRestartOnly) == Rescue::NotStarted {
                tracing::error!(cause = %loss, "every acknowledged event is safe in the store; restart the bridge");
            }
            return;
        }
        self.rescue = Rescue::Done;
        let notify = |advice: &str| _ = std::fs::write(files.notice(), format!("{loss}. {advice}\n"));
        // Written first, in case the process is killed during the copy.
        let last_resort = "Acknowledged events may be lost: run `waffo-bridge restore` on the latest backup.";
        notify(last_resort);
        match self.save(connection, &files) {
            Ok(copy) => {
                let file = copy.main.display();
                let which = if is_sound { "Every acknowledged event" } else { "What could still be read" };
                let advice =
                    format!("{which} was saved: with the bridge stopped, run `waffo-bridge restore {file}`.");
                notify(&advice);
                tracing::error!(cause = %loss, %file, advice, "saved a copy of the store");
            }
            Err(error) => {
                let error = format!("{error:#}");
                tracing::error!(cause = %loss, error, advice = last_resort, "cannot save a copy of the store");
            }
        }
    }

    /// Beside the store, unless its folder is gone or full.
    fn save(&self, connection: &Connection, files: &Files) -> anyhow::Result<Files> {
        self.wal.read_index(&self.open)?;
        let beside = files.dated("rescued");
        let save_in = |folder: &Path| {
            let copy = Files { main: folder.join(beside.main.file_name().unwrap_or_default()) };
            snapshot::write(connection, &copy, snapshot::check_whole).map(|()| copy)
        };
        save_in(files.folder())
            .or_else(|first| files.folder().parent().and_then(|above| save_in(above).ok()).ok_or(first))
            .or_else(|first| save_in(&std::env::temp_dir()).map_err(|_| first))
    }
}
