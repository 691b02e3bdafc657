//! A PgBouncer of the test's own, in front of a test's PostgreSQL.

use std::fs;
use std::net::SocketAddr;

use tempfile::TempDir;
use tokio::process::Command;

use crate::postgres::{POSTGRES_PASSWORD, Postgres, free_addr, hand_over};
use crate::process::Process;

/// Gone when dropped.
pub struct PgBouncer {
    pub addr: SocketAddr,
    _process: Process,
    _folder: TempDir,
}

impl PgBouncer {
    /// `settings` are lines of `pgbouncer.ini`. The rest are PgBouncer's defaults.
    pub async fn start(server: &Postgres, settings: &str) -> Self {
        let (addr, folder) = (free_addr(), TempDir::new().expect("a temporary folder"));
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
             unix_socket_dir =\nauth_type = plain\nauth_file = users.txt\n{settings}\n",
            server.addr.port(),
            addr.port()
        );
        for (name, contents) in
            [("pgbouncer.ini", config), ("users.txt", format!("\"bridge\" \"{POSTGRES_PASSWORD}\"\n"))]
        {
            fs::write(folder.path().join(name), contents).expect("a writable folder");
        }
        hand_over(folder.path());
        let mut command = Command::new("pgbouncer");
        if rustix::process::geteuid().is_root() {
            command.arg("--user=nobody");
        }
        let process = Process::spawn(command.arg("pgbouncer.ini").current_dir(folder.path()));
        process.logged(|line| line.contains("process up")).await;
        Self { addr, _process: process, _folder: folder }
    }
}
