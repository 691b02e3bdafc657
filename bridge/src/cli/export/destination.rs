//! Where an export goes. Nothing reaches it until the export is whole, so a failure leaves no short file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::cli::output::{self, say};

pub struct Destination {
    /// It has no name, so it goes with the process.
    draft: File,
    target: Target,
}

enum Target {
    StandardOutput,
    /// A pipe or a device, which must not be replaced.
    Stream(PathBuf),
    File(PathBuf),
}

impl Destination {
    /// Fails now, and not after a long export, if the folder cannot be written.
    pub fn prepare(path: Option<&Path>) -> anyhow::Result<Self> {
        let target = match path.filter(|path| *path != "-") {
            None => Target::StandardOutput,
            Some(path) if path.exists() && !path.is_file() => {
                ensure!(!path.is_dir(), "{} is a folder; name a file", path.display());
                Target::Stream(path.to_owned())
            }
            // A link stays, and the file that it leads to is replaced.
            Some(path) => Target::File(path.canonicalize().or_else(|_| std::path::absolute(path))?),
        };
        let folder = target.folder();
        let draft = tempfile::tempfile_in(&folder)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(Self { draft, target })
    }

    pub fn draft(&self) -> &File {
        &self.draft
    }

    pub fn publish(mut self) -> anyhow::Result<()> {
        self.draft.rewind()?;
        match &self.target {
            Target::StandardOutput if io::stdout().is_terminal() => Ok(BufReader::new(self.draft)
                .lines()
                .try_for_each(|line| say!("{}", output::printable(&line?)))?),
            Target::StandardOutput => Ok(copy(&mut self.draft, io::stdout().lock())?),
            Target::Stream(path) => (File::options().write(true).open(path))
                .and_then(|stream| copy(&mut self.draft, stream))
                .with_context(|| format!("cannot write {}", path.display())),
            Target::File(path) => replace(&mut self.draft, &self.target.folder(), path)
                .with_context(|| format!("cannot write {}", path.display())),
        }
    }
}

impl Target {
    fn folder(&self) -> PathBuf {
        match self {
            Self::File(path) if let Some(folder) = path.parent() => folder.to_owned(),
            _ => std::env::temp_dir(),
        }
    }
}

fn copy(draft: &mut File, mut to: impl Write) -> io::Result<()> {
    io::copy(draft, &mut to).and_then(|_| to.flush())
}

fn replace(draft: &mut File, folder: &Path, path: &Path) -> io::Result<()> {
    let mut whole = tempfile::Builder::new().suffix(".partial").tempfile_in(folder)?;
    copy(draft, whole.as_file_mut())?;
    whole.as_file().sync_all()?;
    whole.persist(path)?;
    Ok(())
}
