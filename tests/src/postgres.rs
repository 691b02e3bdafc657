//! A PostgreSQL server of the test's own: a temporary folder and a free loopback port, gone when dropped.

use std::fs::{self, Permissions};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tempfile::TempDir;

pub const POSTGRES_PASSWORD: &str = "correct-horse-battery";
/// PostgreSQL refuses to run as root, so root runs it as this user.
const NOBODY: u32 = 65_534;

/// A running server. Every call blocks until it is done.
pub struct Postgres {
    pub addr: SocketAddr,
    folder: TempDir,
}

/// One database, which keeps its server alive. Its owner, `bridge`, is no superuser.
#[derive(Clone)]
pub struct Database {
    pub server: Arc<Postgres>,
    name: String,
}

impl Postgres {
    /// `settings` are lines of `postgresql.conf`. The rest are PostgreSQL's defaults.
    pub fn start(settings: &str) -> Arc<Self> {
        let server = Self { addr: free_addr(), folder: TempDir::new().expect("a temporary folder") };
        hand_over(server.folder.path());
        succeed(server.command("initdb").args([
            "--no-sync",
            "--no-locale",
            "-EUTF8",
            "-Upostgres",
            "-Atrust",
        ]));
        // SCRAM would cost a debug build a tenth of a second for each connection.
        server.authenticate_by("host", "password");
        server.configure(settings);
        server.resume();
        server.sql("postgres", &format!("CREATE ROLE bridge LOGIN PASSWORD '{POSTGRES_PASSWORD}'"));
        Arc::new(server)
    }

    /// A streaming standby of this server, from a base backup. It is synchronous if this one says so.
    pub fn standby(&self) -> Arc<Self> {
        let standby = Self { addr: free_addr(), folder: TempDir::new().expect("a temporary folder") };
        hand_over(standby.folder.path());
        let mut backup = self.command("pg_basebackup");
        succeed(
            backup.args(["--no-sync", "--checkpoint=fast", "-D"]).arg(standby.folder.path().join("data")),
        );
        let (port, sockets) = (self.addr.port(), self.folder.path().display());
        standby.configure(&format!("primary_conninfo = 'host={sockets} port={port} user=postgres'"));
        standby.write("standby.signal", "");
        standby.resume();
        Arc::new(standby)
    }

    /// Makes a standby a primary.
    pub fn promote(&self) {
        succeed(self.command("pg_ctl").arg("promote"));
    }

    /// One server for the tests that are running now and do it no harm.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let server = shared.upgrade().unwrap_or_else(|| Self::start("fsync = off\nmax_connections = 500"));
        *shared = Arc::downgrade(&server);
        server
    }

    /// A new, empty database.
    pub fn database(self: &Arc<Self>) -> Database {
        static DATABASES: AtomicU64 = AtomicU64::new(0);
        let name = format!("shop_{}", DATABASES.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("CREATE DATABASE {name} OWNER bridge"));
        Database { server: self.clone(), name }
    }

    /// Shuts down in good order.
    pub fn stop(&self) {
        succeed(self.command("pg_ctl").args(["stop", "--mode=fast"]));
    }

    /// Ends every process at once. What they had not written is lost, and the next start is a recovery.
    pub fn crash(&self) {
        succeed(self.command("pg_ctl").args(["stop", "--mode=immediate"]));
    }

    /// Starts again after [`Self::stop`] or [`Self::crash`].
    pub fn resume(&self) {
        let started = self.command("pg_ctl").args(["start", "--log=log"]).output().expect("pg_ctl");
        assert!(started.status.success(), "{:?}", fs::read_to_string(self.folder.path().join("log")));
    }

    /// From the next start, admits TCP connections of this `pg_hba.conf` type, by this method.
    pub fn authenticate_by(&self, connection: &str, method: &str) {
        self.write(
            "pg_hba.conf",
            &format!("local all all trust\nlocal replication all trust\n{connection} all all 127.0.0.1/32 {method}\n"),
        );
    }

    /// Writes a file of the data folder.
    pub fn write(&self, name: &str, contents: &str) {
        let path = self.folder.path().join("data").join(name);
        fs::write(&path, contents).expect("a writable folder");
        fs::set_permissions(&path, Permissions::from_mode(0o600)).expect("our own file");
        hand_over(&path);
    }

    fn configure(&self, settings: &str) {
        let (port, sockets) = (self.addr.port(), self.folder.path().display());
        self.write(
            "postgresql.auto.conf",
            &format!("listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{sockets}'\n{settings}\n"),
        );
    }

    fn sql(&self, database: &str, statement: &str) -> String {
        succeed(self.command("psql").args(["-XAtq", "-d", database, "-c", statement])).trim().to_owned()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(locate(program));
        let folder = self.folder.path();
        command.current_dir(folder).env("PGDATA", folder.join("data")).env("PGHOST", folder);
        command
            .env("PGPORT", self.addr.port().to_string())
            .env("PGUSER", "postgres")
            .env_remove("PGHOSTADDR");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl").args(["stop", "--mode=immediate"]).output();
    }
}

impl Database {
    pub fn url(&self) -> String {
        self.url_through(self.server.addr)
    }

    /// The URL with a proxy's address in place of the server's.
    pub fn url_through(&self, addr: SocketAddr) -> String {
        format!("postgres://bridge:{POSTGRES_PASSWORD}@{addr}/{}", self.name)
    }

    /// The URL of the server's Unix socket.
    pub fn socket_url(&self) -> String {
        let (folder, port) = (self.server.folder.path().to_string_lossy(), self.server.addr.port());
        format!("postgres://bridge@{}:{port}/{}", folder.replace('/', "%2F"), self.name)
    }

    /// Runs SQL as the superuser, and returns what `psql` prints.
    pub fn sql(&self, statement: &str) -> String {
        self.server.sql(&self.name, statement)
    }

    /// Everything in it, as SQL.
    pub fn dump(&self) -> String {
        let dump = succeed(self.server.command("pg_dump").args(["--inserts", &self.name]));
        // Leaves out psql's own commands, which hold a random key.
        dump.lines().filter(|line| !line.starts_with('\\')).collect::<Vec<_>>().join("\n")
    }

    /// A copy as of now, under the same name on another server.
    pub fn copy_to(&self, server: &Arc<Postgres>) -> Self {
        server.sql("postgres", &format!("CREATE DATABASE {} OWNER bridge", self.name));
        server.sql(&self.name, &self.dump());
        Self { server: server.clone(), name: self.name.clone() }
    }
}

/// Debian keeps the server's programs off the PATH, in a folder for each version.
fn locate(program: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let servers =
        versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists());
    servers.max().unwrap_or_default().join(program)
}

/// Below the ports that the system hands out, so that no other socket takes it during a restart.
pub fn free_addr() -> SocketAddr {
    let candidates =
        std::iter::repeat_with(|| SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(10_000..32_000))));
    candidates.take(100).find(|addr| TcpListener::bind(addr).is_ok()).expect("a free port")
}

pub(crate) fn hand_over(path: &Path) {
    if rustix::process::geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).expect("root may give files away");
    }
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().expect("PostgreSQL is installed");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("output in UTF-8")
}
