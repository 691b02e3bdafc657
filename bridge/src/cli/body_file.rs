//! A file of notification bodies: one in any layout, or several in a row, as `simulate --print` writes them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::value::RawValue;

use crate::limits::LARGEST_BODY;

pub struct BodyFile {
    name: String,
    bytes: Vec<u8>,
}

pub struct Body {
    /// The file and the line on which the body starts, for an error to name.
    pub place: String,
    pub bytes: Vec<u8>,
}

impl BodyFile {
    /// `-` is standard input.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let (name, bytes) = if path == Path::new("-") {
            let mut bytes = Vec::new();
            ("standard input".to_owned(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), std::fs::read(path))
        };
        Ok(Self { bytes: bytes.with_context(|| format!("cannot read {name}"))?, name })
    }

    /// Each JSON value, of which there must be at least one. A lone one is the whole file, byte for byte.
    pub fn json_bodies(&self) -> anyhow::Result<Vec<Body>> {
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&self.bytes);
        let mut values = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
        let (mut bodies, mut line, mut counted) = (Vec::new(), 1, 0);
        loop {
            let start = text.len() - text[values.byte_offset()..].trim_ascii_start().len();
            line += text[counted..start].matches('\n').count();
            counted = start;
            let Some(value) = values.next() else { break };
            let place = format!("{}, line {line}", self.name);
            let value = value.with_context(|| format!("{place}: what starts here is not JSON"))?;
            bodies.push(Body { place, bytes: value.get().into() });
        }
        ensure!(!bodies.is_empty(), "{} holds no body", self.name);
        if let [only] = &mut bodies[..] {
            only.bytes.clone_from(&self.bytes);
        } else {
            ensure!(!is_garbled, "{} is not UTF-8; save it as that", self.name);
        }
        bodies.into_iter().map(Body::within_limit).collect()
    }

    /// Like [`Self::json_bodies`], but a lone body may be any bytes, since an endpoint must cope with those
    /// too. A fault in a file of several is still an error.
    pub fn any_bodies(self) -> anyhow::Result<Vec<Body>> {
        let text = encoding_rs::UTF_8.decode(&self.bytes).0;
        let holds_several = text.lines().filter(|line| line.starts_with('{')).count() > 1;
        match self.json_bodies() {
            Err(_) if !holds_several => {
                Ok(vec![Body { place: self.name, bytes: self.bytes }.within_limit()?])
            }
            bodies => bodies,
        }
    }
}

impl Body {
    fn within_limit(self) -> anyhow::Result<Self> {
        let (place, mebibytes) = (&self.place, LARGEST_BODY >> 20);
        ensure!(self.bytes.len() <= LARGEST_BODY, "{place}: over the limit of {mebibytes} MiB for a body");
        Ok(self)
    }
}
