//! The settings by which libpq protects a connection, from the URL and from the environment.
//!
//! Each is either obeyed or refused. None is dropped in silence, which could mean clear text.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use percent_encoding::percent_decode_str;
use rustls::SupportedProtocolVersion;
use rustls::version::{TLS12, TLS13};
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, Host, SslMode, SslNegotiation};

use super::tls::{Roots, Tls};

/// Each option of the URL, and the variable that stands in for it.
const SETTINGS: [(&str, &str); 17] = [
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslsni", "PGSSLSNI"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("sslcompression", "PGSSLCOMPRESSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("service", "PGSERVICE"),
];

/// From the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Prefer),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

struct Given {
    /// The option or variable, for errors to name.
    source: String,
    value: String,
    /// Where a relative path starts.
    folder: PathBuf,
}

/// The settings that were given, by the name of their option.
pub struct Protection(HashMap<&'static str, Given>);

impl Protection {
    pub fn from_environment(variable: impl Fn(&str) -> Option<OsString>) -> anyhow::Result<Self> {
        let mut protection = Self(HashMap::new());
        if variable("PGREQUIRESSL").is_some_and(|value| value.to_string_lossy().starts_with('1')) {
            protection.set("sslmode", "PGREQUIRESSL", "require", Path::new(""));
        }
        for (option, name) in SETTINGS {
            if let Some(value) = variable(name) {
                let value = value.to_str().with_context(|| format!("{name} is not UTF-8"))?;
                protection.set(option, name, value, Path::new(""));
            }
        }
        Ok(protection)
    }

    /// Takes one `option=value` of the URL in place of any earlier value. False if it is about something else.
    pub fn take(&mut self, pair: &str, folder: &Path) -> anyhow::Result<bool> {
        let Some((source, value)) = pair.split_once('=') else { return Ok(false) };
        let (source, value) =
            (percent_decode_str(source).decode_utf8()?, percent_decode_str(value).decode_utf8()?);
        let (name, value) = match (&*source, &*value) {
            ("ssl", "true") => ("sslmode", "require"),
            ("requiressl", value) => ("sslmode", if value.starts_with('1') { "require" } else { "prefer" }),
            other => other,
        };
        let Some((option, _)) = SETTINGS.iter().find(|(option, _)| *option == name) else { return Ok(false) };
        self.set(option, &source, value, folder);
        Ok(true)
    }

    /// Tells `config` when to use TLS, and returns how. libpq keeps its default files under `home`.
    pub fn apply(&self, config: &mut Config, home: Option<&Path>) -> anyhow::Result<Tls> {
        let mut mode = self.mode()?;
        let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = self.choice("sslnegotiation", &negotiations)?.unwrap_or(SslNegotiation::Postgres);
        ensure!(
            negotiation == SslNegotiation::Postgres || mode >= Mode::Require,
            "sslnegotiation=direct needs an sslmode of require or stronger"
        );
        // libpq never uses TLS on a Unix socket.
        let is_socket = |host: &Host| matches!(host, Host::Unix(_));
        if config.get_hostaddrs().is_empty() && config.get_hosts().iter().all(is_socket) {
            mode = Mode::Disable;
        }
        self.refuse_the_unsupported(mode)?;

        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        config.channel_binding(self.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));
        config.ssl_negotiation(negotiation).ssl_mode(match mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
        });

        let at_home = |name: &str| Some(home?.join(".postgresql").join(name)).filter(|file| file.exists());
        let roots = match (mode, self.path("sslrootcert")) {
            (Mode::Disable, _) | (Mode::Prefer, None) => None,
            _ if self.trusts_the_system() => Some(Roots::System),
            (_, Some(file)) => Some(Roots::File(file)),
            (Mode::Require, None) => at_home("root.crt").map(Roots::File),
            (_, None) => Some(at_home("root.crt").map_or(Roots::System, Roots::File)),
        };
        let own_roots = matches!(roots, Some(Roots::File(_)));
        Ok(Tls {
            // Anybody can get a certificate from a public root, so with those only the name proves anything.
            checks_name: mode == Mode::VerifyFull || !own_roots,
            roots,
            revocations: self.path("sslcrl").or_else(|| at_home("root.crl").filter(|_| own_roots)),
            sends_name: self.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true),
            versions: self.versions()?,
        })
    }

    fn mode(&self) -> anyhow::Result<Mode> {
        let default = if self.trusts_the_system() { Mode::VerifyFull } else { Mode::Prefer };
        let mode = self.choice("sslmode", &MODES)?.unwrap_or(default);
        ensure!(
            mode == Mode::VerifyFull || !self.trusts_the_system(),
            "sslrootcert=system (or PGSSLROOTCERT) needs sslmode=verify-full, since public roots vouch only for a name"
        );
        Ok(mode)
    }

    fn trusts_the_system(&self) -> bool {
        self.given("sslrootcert").is_some_and(|roots| roots.value == "system")
    }

    fn versions(&self) -> anyhow::Result<Vec<&'static SupportedProtocolVersion>> {
        let minor_version = |option: &str| {
            let names = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
            let minor = |given: &Given| {
                let minor = names.iter().position(|name| name.eq_ignore_ascii_case(&given.value));
                minor.with_context(|| format!("{} must be one of {}", given.source, names.join(", ")))
            };
            self.given(option).map(minor).transpose()
        };
        let allowed = minor_version("ssl_min_protocol_version")?.unwrap_or(2)
            ..=minor_version("ssl_max_protocol_version")?.unwrap_or(3);
        let known = [(2, &TLS12), (3, &TLS13)].into_iter();
        let versions: Vec<_> =
            known.filter(|(minor, _)| allowed.contains(minor)).map(|(_, version)| version).collect();
        ensure!(
            !versions.is_empty(),
            "ssl_min_protocol_version and ssl_max_protocol_version must allow TLSv1.2 or TLSv1.3"
        );
        Ok(versions)
    }

    fn refuse_the_unsupported(&self, mode: Mode) -> anyhow::Result<()> {
        let gss = self.choice("gssencmode", &[("disable", false), ("prefer", false), ("require", true)])?;
        let needs_certificate = [("disable", Some(false)), ("allow", None), ("require", Some(true))];
        let needs_certificate = self.choice("sslcertmode", &needs_certificate)?.flatten();
        let offers_certificate = mode != Mode::Disable && needs_certificate != Some(false);
        for (option, matters, feature) in [
            ("gssencmode", gss == Some(true), "GSSAPI encryption"),
            ("sslcertmode", needs_certificate == Some(true), "a client certificate"),
            ("sslcert", offers_certificate, "a client certificate"),
            ("sslkey", offers_certificate, "a client certificate"),
            ("sslcrldir", mode != Mode::Disable, "a folder of revocation lists in place of sslcrl"),
            ("require_auth", true, "a check of the method of authentication"),
            ("requirepeer", true, "a check of the server's user"),
            ("service", true, "a service file's settings"),
        ] {
            if let Some(given) = self.given(option).filter(|_| matters) {
                bail!("{} asks for {feature}, which the bridge does not support", given.source);
            }
        }
        Ok(())
    }

    fn set(&mut self, option: &'static str, source: &str, value: &str, folder: &Path) {
        self.0.insert(option, Given { source: source.into(), value: value.into(), folder: folder.into() });
    }

    /// As in libpq, an empty value counts as not given.
    fn given(&self, option: &str) -> Option<&Given> {
        self.0.get(option).filter(|given| !given.value.is_empty())
    }

    fn path(&self, option: &str) -> Option<PathBuf> {
        self.given(option).map(|given| given.folder.join(&given.value))
    }

    /// An empty choice is an error, as it is to libpq: it may be a variable that failed to expand.
    fn choice<T: Copy>(&self, option: &str, choices: &[(&str, T)]) -> anyhow::Result<Option<T>> {
        let Some(given) = self.0.get(option) else { return Ok(None) };
        let chosen = choices.iter().find(|(name, _)| *name == given.value).with_context(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            format!("{} must be one of {}", given.source, names.join(", "))
        })?;
        Ok(Some(chosen.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `settings` are variables, in capitals, and options of the URL.
    fn resolve(settings: &str) -> anyhow::Result<(SslMode, Tls)> {
        let variable = |name: &str| {
            settings
                .split(' ')
                .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
                .map(OsString::from)
        };
        let mut protection = Protection::from_environment(variable)?;
        for pair in settings.split(' ').filter(|pair| !pair.starts_with("PG")) {
            assert!(protection.take(pair, Path::new("/etc/bridge"))?, "{pair}");
        }
        let mut config: Config = "host=db".parse()?;
        let tls = protection.apply(&mut config, None)?;
        Ok((config.get_ssl_mode(), tls))
    }

    #[test]
    fn the_url_outranks_the_environment_and_the_last_option_wins() -> anyhow::Result<()> {
        for (settings, mode) in [
            ("PGSSLMODE=require", SslMode::Require),
            ("PGSSLMODE=require sslmode=disable", SslMode::Disable),
            ("PGSSLMODE=prefer PGREQUIRESSL=1", SslMode::Prefer),
            ("sslmode=disable requiressl=1", SslMode::Require),
            ("ssl=true sslmode=allow", SslMode::Prefer),
            ("PGSSLROOTCERT=system sslrootcert=", SslMode::Prefer),
            ("PGGSSENCMODE=prefer PGSSLCERT=me.pem sslcertmode=disable sslcompression=0", SslMode::Prefer),
        ] {
            assert_eq!(resolve(settings)?.0, mode, "{settings}");
        }
        Ok(())
    }

    #[test]
    fn the_roots_and_the_mode_decide_what_is_checked() -> anyhow::Result<()> {
        let file = |path: &str| Some(Roots::File(path.into()));
        for (settings, roots, checks_name) in [
            ("sslrootcert=system", Some(Roots::System), true),
            ("sslmode=verify-ca", Some(Roots::System), true),
            ("sslmode=verify-ca sslrootcert=ca%2B.pem", file("/etc/bridge/ca+.pem"), false),
            ("sslmode=verify-full PGSSLROOTCERT=ca.pem", file("ca.pem"), true),
        ] {
            let (mode, tls) = resolve(settings)?;
            assert_eq!(
                (mode, tls.roots, tls.checks_name),
                (SslMode::Require, roots, checks_name),
                "{settings}"
            );
        }
        let tls = resolve("PGSSLSNI=0 ssl_min_protocol_version=tlsv1.3")?.1;
        assert_eq!((tls.sends_name, tls.versions), (false, vec![&TLS13]));
        Ok(())
    }

    #[test]
    fn what_cannot_be_given_is_an_error_that_names_it() {
        for (settings, cause) in [
            ("PGSSLMODE=", "PGSSLMODE must be"),
            ("PGSSLMODE=verify-ca sslrootcert=system", "verify-full"),
            ("PGSSLNEGOTIATION=direct", "require or stronger"),
            ("ssl_max_protocol_version=TLSv1.1", "must allow"),
            ("PGSSLCERT=me.pem", "PGSSLCERT asks"),
            ("sslcertmode=require", "sslcertmode asks"),
            ("PGSSLCRLDIR=lists", "PGSSLCRLDIR asks"),
            ("PGREQUIREAUTH=scram-sha-256", "PGREQUIREAUTH asks"),
            ("PGREQUIREPEER=postgres", "PGREQUIREPEER asks"),
            ("PGSERVICE=shop", "PGSERVICE asks"),
        ] {
            assert!(resolve(settings).is_err_and(|error| error.to_string().contains(cause)), "{settings}");
        }
    }
}
