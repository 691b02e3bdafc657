//! Reads a file one line at a time, in bounded memory, with each line's own ending.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::limits::LARGEST_BODY;

/// Quoting, or hex, can double a body.
pub const LONGEST_ROW: usize = 2 * LARGEST_BODY + (64 << 10);

pub struct Line {
    /// From 1.
    pub number: u64,
    /// Cut short just beyond [`LONGEST_ROW`].
    pub bytes: Vec<u8>,
}

pub struct Lines {
    source: Box<dyn BufRead + Send>,
    count: u64,
    put_back: VecDeque<Line>,
}

impl Lines {
    pub fn new(source: impl Read + Send + 'static) -> Self {
        // Without a byte order mark the bytes stay as they are, since those are what was signed.
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Self {
            source: Box::new(BufReader::with_capacity(64 << 10, decoded)),
            count: 0,
            put_back: VecDeque::new(),
        }
    }

    pub fn next(&mut self) -> io::Result<Option<Line>> {
        if let Some(line) = self.put_back.pop_front() {
            return Ok(Some(line));
        }
        let (mut bytes, mut ending) = (Vec::new(), None);
        while ending.is_none()
            && let buffer @ [_, ..] = self.source.fill_buf()?
        {
            let end = buffer.iter().position(|byte| b"\r\n".contains(byte));
            let taken = end.map_or(buffer.len(), |end| end + 1);
            bytes.extend_from_slice(&buffer[..taken.min(LONGEST_ROW + 1 - bytes.len())]);
            ending = end.map(|end| buffer[end]);
            self.source.consume(taken);
        }
        if ending == Some(b'\r') && self.source.fill_buf()?.starts_with(b"\n") {
            self.source.consume(1);
            bytes.push(b'\n');
        }
        self.count += 1;
        Ok((!bytes.is_empty()).then_some(Line { number: self.count, bytes }))
    }

    /// Has these read again, before all others.
    pub fn put_back(&mut self, lines: Vec<Line>) {
        lines.into_iter().rev().for_each(|line| self.put_back.push_front(line));
    }
}
