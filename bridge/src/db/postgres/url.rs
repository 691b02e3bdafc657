//! A `postgres://` URL as libpq reads it, TLS included. Nothing here prints its password.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

use super::protection::Protection;
use super::tls::Tls;

#[derive(Clone)]
pub struct Url {
    pub(super) config: Config,
    pub(super) tls: Tls,
}

impl Url {
    pub fn parse(text: &str, folder: &Path) -> anyhow::Result<Self> {
        // Otherwise the rest of the password would be taken for the host, which errors do name.
        let is_stray = |(before, after): (&str, &str)| after.contains('@') || before.contains("password=");
        ensure!(
            !text.split_once('@').is_some_and(is_stray),
            "an @ in the user name or password must be written %40"
        );
        let query_start = text.find('@').unwrap_or(0);
        let (base, query) =
            text[query_start..].find('?').map_or((text, ""), |at| text.split_at(query_start + at));

        let mut protection = Protection::from_environment(|name| std::env::var_os(name))?;
        let mut others = Vec::new();
        for pair in query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()) {
            if !protection.take(pair, folder)? {
                others.push(pair);
            }
        }
        let mut config: Config = format!("{base}?{}", others.join("&")).parse()?;
        let tls = protection.apply(&mut config, std::env::home_dir().as_deref())?;
        // A file that cannot be used is a mistake in the config, and is reported as one.
        tls.connector()?;
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(3));
        }
        if config.get_application_name().is_none() {
            config.application_name("waffo-bridge");
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        Ok(Self { config, tls })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        write!(f, "postgres://{host}:{port}/{}", self.config.get_dbname().unwrap_or_default())
    }
}
