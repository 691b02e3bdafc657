//! Where a store is. Almost any text is a legal file name, so what looks like a slip is refused: it would
//! otherwise become a new, empty store. No error quotes the text, which may hold a password.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::log_id::LogId;
use super::postgres;

/// Its `Display` leaves out any password.
#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<postgres::Url>),
}

/// A store as the operator names it: where it is, and which log it must hold.
#[derive(Clone)]
pub struct Address {
    pub location: Location,
    /// With none, any log will do, and a missing store is created.
    pub log_id: Option<LogId>,
}

impl From<&Location> for Address {
    fn from(location: &Location) -> Self {
        Self { location: location.clone(), log_id: None }
    }
}

impl Location {
    /// Relative paths start from `folder`.
    pub fn parse(text: &str, folder: &Path) -> anyhow::Result<Self> {
        let url = text.trim();
        if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            let url = postgres::Url::parse(url, folder).context("cannot use the store's URL")?;
            return Ok(Self::Postgres(Box::new(url)));
        }
        if let Some(slip) = slip_in(text) {
            bail!("the store must be a file or a postgres:// URL, but this {slip}");
        }
        Ok(Self::Sqlite(folder.join(text)))
    }
}

fn slip_in(path: &str) -> Option<&'static str> {
    let unset = ["", "-", "null", "nil", "none", "undefined"];
    let slips = [
        (unset.contains(&path.trim().to_lowercase().as_str()), "is empty, or stands for no value"),
        (path.contains(['\r', '\n']), "has a line break (CR or LF) in it"),
        (path.contains(|c: char| c.is_control() || c == '\u{feff}'), "has an invisible character in it"),
        (path.trim() != path, "starts or ends with a space"),
        (path.starts_with(['"', '\'']) || path.ends_with(['"', '\'']), "still has its quotes"),
        (has_placeholder(path), "has a variable or placeholder that was not expanded"),
        (path.starts_with('~'), "starts with a ~ that was not expanded"),
        (is_url_or_host(path), "looks like a host's address or another kind of URL"),
        (is_connection_string(path), "looks like a key=value connection string"),
        (path.contains(" #"), "ends in a comment"),
        (path.ends_with('/'), "names a folder"),
    ];
    slips.into_iter().find_map(|(applies, slip)| applies.then_some(slip))
}

/// `$NAME`, `${NAME}`, `$(NAME)`, `%NAME%`, `{{ name }}`, `<name>` and commands in backticks.
fn has_placeholder(path: &str) -> bool {
    let opens_variable = |rest: &str| rest.starts_with(|c: char| c.is_alphabetic() || "_{(".contains(c));
    path.split('$').skip(1).any(opens_variable)
        || (path.starts_with('%') && path[1..].contains('%'))
        || path.contains("{{")
        || path.contains(['<', '`'])
}

/// `sqlite:events.db`, `:memory:`, `db.example.com:5432` and `user:password@db`, but no name with a time in it.
fn is_url_or_host(path: &str) -> bool {
    let first = path.split('/').next().unwrap_or_default();
    path.contains("://")
        || first.split_once(':').is_some_and(|(before, after)| {
            before.chars().all(|c| c.is_ascii_alphabetic() || c == '+')
                || after.parse::<u16>().is_ok()
                || after.contains('@')
        })
}

fn is_connection_string(path: &str) -> bool {
    let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphabetic() || c == '_' || c == ' ');
    path.contains("password=") || path.split_once('=').is_some_and(|(key, _)| is_key(key))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(url) => url.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Location;

    fn parse(text: &str) -> String {
        Location::parse(text, "".as_ref()).map_or_else(|error| error.to_string(), |found| found.to_string())
    }

    #[test]
    fn each_slip_is_named_and_not_quoted() {
        let slips: [(&str, &[&str]); 10] = [
            ("no value", &["", " ", "null", "None", "undefined", "-"]),
            ("line break", &["hunter2.db\r", "hunter2.db\n", "a\r\nb"]),
            ("invisible", &["\u{feff}hunter2.db", "hunter2.db\t"]),
            ("space", &[" hunter2.db", "hunter2.db "]),
            ("quotes", &["\"hunter2.db\"", "'postgres://u:hunter2@db/waffo'"]),
            (
                "not expanded",
                &["${URL}", "$URL", "$(URL)", "/data/$NAME.db", "%URL%", "{{ url }}", "<url>", "~/a.db"],
            ),
            (
                "URL",
                &[
                    "mysql://u:hunter2@db",
                    "postgres:/db",
                    "file:a.db",
                    ":memory:",
                    "db.lan:5432",
                    "u1:hunter2@db",
                ],
            ),
            (
                "key=value",
                &["host=db user=x", "host = db", "Server=db;Pwd=hunter2", "STORE=a.db", "./password=hunter2"],
            ),
            ("comment", &["hunter2.db # the store"]),
            ("folder", &["/var/lib/hunter2/"]),
        ];
        for (cause, texts) in slips {
            for text in texts {
                let said = parse(text);
                let slip = said.split_once("but this").map_or("", |(_, slip)| slip);
                assert!(slip.contains(cause) && !said.contains("hunter2"), "{text:?}: {said}");
            }
        }
    }

    #[test]
    fn ordinary_names_are_files() {
        for name in
            ["store", "my shop.db", "/mnt/env=prod/a.db", "waffo-2026-03-01T10:00:00Z.db", "支付.db", "a~"]
        {
            assert_eq!(parse(name), name);
        }
    }

    #[test]
    fn a_url_reads_the_same_with_a_line_break_after_it() {
        assert_eq!(parse("postgres://bridge@db/waffo\r\n"), "postgres://db:5432/waffo");
    }
}
