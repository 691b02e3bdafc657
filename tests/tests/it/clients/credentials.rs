//! A client presents its certificate and its token over TLS.
//!
//! The server here refuses every call, with a code that tells what it was shown.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;
use tonic::service::InterceptorLayer;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};
use tonic::{Request, Status};
use waffo_tests::run;

use super::program::{Program, script};

pub async fn check(runner: &str) {
    let folder = TempDir::new().expect("a temporary folder");
    let folder = folder.path();
    let port = serve(folder).await;

    for mode in ["subscribe", "consume"] {
        for (token, code) in [("right", "PERMISSION_DENIED"), ("wrong", "UNAUTHENTICATED")] {
            let options = json!({
                "mode": mode, "group": "g", "start": "earliest",
                "address": format!("localhost:{port}"), "token": token,
                "tls_roots": folder.join("root.pem"),
                "tls_cert": folder.join("client.pem"), "tls_key": folder.join("client.key"),
            });
            let mut client = Program::spawn(script(runner).arg(options.to_string()));
            assert_eq!(client.next_json().await["error"], code, "{mode}");
            assert_eq!(client.finish().await.code(), Some(1));
        }
    }
}

/// Leaves the certificates in `folder`, and returns the port.
async fn serve(folder: &Path) -> u16 {
    let leaf =
        "-CA root.pem -CAkey root.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost";
    for (name, issuing) in [("root", ""), ("server", leaf), ("client", leaf)] {
        let arguments = format!(
            "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem {issuing}"
        );
        run(Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder)).await.success();
    }
    let read = |name: &str| fs::read(folder.join(name)).expect("what openssl wrote");
    let tls = ServerTlsConfig::new()
        .identity(Identity::from_pem(read("server.pem"), read("server.key")))
        .client_ca_root(Certificate::from_pem(read("root.pem")));

    let refuse = |request: Request<()>| match request.metadata().get("authorization") {
        Some(token) if token == "Bearer right" => Err(Status::permission_denied("a known token")),
        _ => Err(Status::unauthenticated("an unknown token")),
    };
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).expect("a free port");
    let port = incoming.local_addr().expect("a bound socket").port();
    let mut server =
        Server::builder().tls_config(tls).expect("usable keys").layer(InterceptorLayer::new(refuse));
    tokio::spawn(server.add_routes(Default::default()).serve_with_incoming(incoming));
    port
}
