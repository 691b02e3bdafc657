//! What an operator prepares before `waffo-bridge serve`: a folder, keys, a store and flags.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use tokio::process::Command;

use crate::body::MERCHANT_ID;
use crate::key::{MERCHANT_KEY, OTHER_KEY, WAFFO_KEY};
use crate::postgres::{Database, Postgres};
use crate::process::{Output, cli, cli_of, run};

/// A config's table for an account of [`MERCHANT_ID`], at the path `/NAME`.
pub fn account_config(name: &str, waffo_public_key: &str) -> String {
    format!(
        "[accounts.{name}]\npath = '/{name}'\nwaffo_public_keys = ['{waffo_public_key}']\n\
         merchant_ids = ['{MERCHANT_ID}']\nmerchant_private_key = 'merchant.key'\n"
    )
}

/// How to start a bridge. Clones share the folder, and so the store.
///
/// The folder is the working directory. It starts with `waffo.pub`, `other.pub` and `merchant.key`.
#[derive(Clone)]
pub struct Setup {
    folder: Arc<TempDir>,
    flags: Vec<(String, String)>,
    variables: Vec<(String, String)>,
    binary: Option<PathBuf>,
    /// Keeps the server running.
    _database: Option<Database>,
}

impl Setup {
    /// A new store and free ports, but no account.
    ///
    /// The store is SQLite, or PostgreSQL if `WAFFO_TEST_STORE` is `postgres`. A test that needs one or
    /// the other says so, with [`Self::sqlite`] or [`Self::postgres`].
    pub fn bare() -> Self {
        let store = std::env::var("WAFFO_TEST_STORE").unwrap_or_else(|_| "sqlite".into());
        assert!(["sqlite", "postgres"].contains(&&*store), "WAFFO_TEST_STORE must be sqlite or postgres");
        let setup = Self::without_store();
        if store == "postgres" { setup.postgres(&Postgres::shared().database()) } else { setup.sqlite() }
    }

    /// A folder with the test keys, for a command that opens no store.
    pub fn without_store() -> Self {
        let folder = Arc::new(TempDir::new().expect("a temporary folder"));
        Self { folder, flags: Vec::new(), variables: Vec::new(), binary: None, _database: None }
            .file("waffo.pub", WAFFO_KEY.public_base64())
            .file("other.pub", OTHER_KEY.public_base64())
            .file("merchant.key", MERCHANT_KEY.private_base64())
            .flag("--webhook-addr", "127.0.0.1:0")
            .flag("--grpc-addr", "127.0.0.1:0")
            .flag("--admin-addr", "127.0.0.1:0")
    }

    /// The account `default`, from flags alone.
    pub fn one_account() -> Self {
        Self::bare()
            .flag("--waffo-public-key", "waffo.pub")
            .flag("--merchant-private-key", "merchant.key")
            .flag("--merchant-id", MERCHANT_ID)
    }

    pub fn config(self, toml: impl AsRef<[u8]>) -> Self {
        self.file("bridge.toml", toml).flag("--config", "bridge.toml")
    }

    /// Uses another store: a file in the folder, or a URL.
    pub fn store(self, location: &str) -> Self {
        self.flag("--store", location)
    }

    /// Uses `events.db` in the folder.
    pub fn sqlite(self) -> Self {
        self.store("events.db")
    }

    pub fn postgres(self, database: &Database) -> Self {
        Self { _database: Some(database.clone()), ..self }.store(&database.url())
    }

    /// The value of `--store`.
    pub fn location(&self) -> &str {
        &self.flags.iter().find(|(name, _)| name == "--store").expect("a store").1
    }

    /// Sets a flag, in place of any earlier value.
    pub fn flag(self, name: &str, value: impl ToString) -> Self {
        self.without(name).also(name, value)
    }

    /// Repeats a flag.
    pub fn also(mut self, name: &str, value: impl ToString) -> Self {
        self.flags.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.flags.retain(|(flag, _)| flag != name);
        self
    }

    pub fn variable(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.folder().join(name);
        fs::create_dir_all(path.parent().expect("a path in the folder")).expect("a writable folder");
        fs::write(path, contents).expect("a writable folder");
        self
    }

    /// Serves with another build of the bridge.
    pub fn binary(self, path: &Path) -> Self {
        Self { binary: Some(path.to_owned()), ..self }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs `serve` where it is expected to give up.
    pub async fn fail_to_start(&self) -> Output {
        run(&mut self.serve()).await
    }

    pub(crate) fn serve(&self) -> Command {
        let mut command =
            self.binary.as_ref().map_or_else(|| cli(&["serve"]), |path| cli_of(path, &["serve"]));
        command.current_dir(self.folder()).envs(self.variables.clone());
        // Joined by `=`, since the text of a PEM key starts with dashes.
        command.args(self.flags.iter().map(|(name, value)| format!("{name}={value}")));
        command
    }
}
