//! Follows the write-ahead log, to learn whether it still holds every commit.
//!
//! Its size cannot tell: SQLite shrinks it on purpose, and a file that was cut short grows back, with a
//! hole, at the next write. So its frames are compared with SQLite's own index of them in the `-shm`.
//! The offsets are those of <https://sqlite.org/walformat.html> and <https://sqlite.org/fileformat2.html>.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;

use super::open_files::{OpenFile, OpenFiles};
use crate::error::Result;

const WAL_HEADER: usize = 32;
const FRAME_HEADER: usize = 24;

/// The log as it was last seen whole.
pub struct Wal {
    pub page_size: usize,
    pub index: WalIndex,
    /// The pages that it has versions of, and that a checkpoint will therefore write.
    pub pages: HashSet<u32>,
    last_frame: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct WalIndex {
    /// Counts commits, and wraps.
    commits: u32,
    pub frames: u32,
    /// In every frame. It changes when the log starts over, after a checkpoint.
    salt: [u8; 8],
}

impl Wal {
    pub fn new(open: &OpenFiles, page_size: usize) -> Result<Self> {
        let index = WalIndex { frames: 0, ..WalIndex::read(open)? };
        Ok(Self { page_size, index, pages: HashSet::new(), last_frame: Vec::new() })
    }

    /// Checks the frames that are new since the last call, and that the one before them is still there.
    pub fn follow(&mut self, open: &OpenFiles) -> Result<()> {
        loop {
            let index = self.read_index(open)?;
            let outcome = self.advance(&open.wal, index);
            // Another program, such as the sqlite3 shell, may have started the log over meanwhile.
            if outcome.is_ok() || WalIndex::read(open)? == index {
                return outcome;
            }
        }
    }

    pub fn read_index(&self, open: &OpenFiles) -> Result<WalIndex> {
        open.shm.check_size()?;
        let index = WalIndex::read(open)?;
        let went_back = index.commits.wrapping_sub(self.index.commits).cast_signed() < 0;
        if went_back { Err(open.shm.overwritten()) } else { Ok(index) }
    }

    fn advance(&mut self, wal: &OpenFile, index: WalIndex) -> Result<()> {
        let known = if index.salt == self.index.salt { self.index.frames } else { 0 };
        if known == 0 {
            self.pages.clear();
        } else {
            self.check_last_frame(wal)?;
        }
        if index.frames > known {
            if read(wal, 0, WAL_HEADER)?[16..24] != index.salt {
                return Err(wal.overwritten());
            }
            for frame in known + 1..=index.frames {
                let header = read(wal, self.offset(frame), FRAME_HEADER)?;
                if header[8..16] != index.salt {
                    return Err(wal.overwritten());
                }
                self.pages.insert(u32::from_be_bytes(bytes_at(&header, 0)));
            }
            self.last_frame = read(wal, self.offset(index.frames), FRAME_HEADER + self.page_size)?;
        }
        self.index = index;
        Ok(())
    }

    /// Whatever cuts the file short cuts this frame first.
    pub fn check_last_frame(&self, wal: &OpenFile) -> Result<()> {
        let WalIndex { frames, .. } = self.index;
        let is_there =
            frames == 0 || read(wal, self.offset(frames), self.last_frame.len())? == self.last_frame;
        if is_there { Ok(()) } else { Err(wal.overwritten()) }
    }

    /// Frames count from 1.
    fn offset(&self, frame: u32) -> u64 {
        WAL_HEADER as u64 + u64::from(frame - 1) * (FRAME_HEADER + self.page_size) as u64
    }
}

impl WalIndex {
    fn read(open: &OpenFiles) -> Result<Self> {
        let header = read(&open.shm, 0, 40)?;
        Ok(Self {
            commits: u32::from_ne_bytes(bytes_at(&header, 8)),
            frames: u32::from_ne_bytes(bytes_at(&header, 16)),
            salt: bytes_at(&header, 32),
        })
    }
}

/// Reads bytes that must be there.
pub fn read(open: &OpenFile, offset: u64, length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    match open.file.read_exact_at(&mut bytes, offset) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(open.overwritten()),
        outcome => Ok(outcome.map(|()| bytes)?),
    }
}

fn bytes_at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[offset + index])
}
