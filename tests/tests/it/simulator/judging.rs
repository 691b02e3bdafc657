//! Against a merchant's own endpoint, the simulator is as strict and as persistent as Waffo.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Response};
use tokio::net::TcpListener;
use waffo_tests::{Key, MERCHANT_KEY, OTHER_KEY, Setup, WAFFO_KEY};

use super::simulate;

#[derive(Clone, Copy)]
struct Reply {
    status: u16,
    body: &'static str,
    content_type: &'static str,
    signer: Option<&'static Key>,
}

fn good() -> Reply {
    let (body, content_type) = (r#"{"message":"success"}"#, "application/json; charset=utf-8");
    Reply { status: 200, body, content_type, signer: Some(&MERCHANT_KEY) }
}

type Heard = Arc<Mutex<Vec<(Instant, String)>>>;

/// Gives `replies` in turn, and then the last for ever. Returns its URL, and the authentic requests it got.
async fn endpoint(replies: Vec<Reply>) -> (String, Heard) {
    let heard = Heard::default();
    let log = heard.clone();
    let answer = move |headers: HeaderMap, body: String| async move {
        assert_eq!(headers["content-type"], "application/json");
        assert!(WAFFO_KEY.has_signed(body.as_bytes(), headers["x-signature"].to_str().expect("Base64")));
        let mut log = log.lock().expect("no earlier panic");
        let reply = replies[log.len().min(replies.len() - 1)];
        log.push((Instant::now(), body));
        let mut response = (Response::builder().status(reply.status))
            .header("content-type", reply.content_type)
            .header("location", "/moved");
        if let Some(key) = reply.signer {
            response = response.header("x-signature", key.sign(reply.body.as_bytes()));
        }
        response.body(Body::from(reply.body)).expect("a valid response")
    };
    let (listener, url) = listen().await;
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    (url, heard)
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let url = format!("http://{}/secret-path", listener.local_addr().expect("an address"));
    (listener, url)
}

#[tokio::test]
async fn each_kind_of_bad_reply_is_named_and_gets_eight_attempts_with_the_same_bytes() {
    for (reply, fault) in [
        (Reply { status: 201, ..good() }, "the status is not 200"),
        (Reply { status: 307, ..good() }, "the status is not 200"),
        (Reply { status: 401, ..good() }, "--signing-key"),
        (Reply { status: 403, ..good() }, "--merchant-id"),
        (Reply { status: 404, body: "", ..good() }, "(404); is the path in --url"),
        (Reply { body: r#"{"status":"success"}"#, ..good() }, "the body is not exactly"),
        (Reply { body: "{\"message\":\"success\"}\n", ..good() }, "the body is not exactly"),
        (Reply { body: "\u{1b}[2J", ..good() }, "the body is not exactly"),
        (Reply { content_type: "text/plain", ..good() }, "the content type is not"),
        (Reply { content_type: "application/json-seq", ..good() }, "the content type is not"),
        (Reply { signer: None, ..good() }, "has no X-SIGNATURE"),
        (Reply { signer: Some(&OTHER_KEY), ..good() }, "does not verify the reply"),
    ] {
        let (url, heard) = endpoint(vec![reply]).await;
        let output = simulate(&Setup::bare(), &url, "decline").await;
        output.assert_error(&["given up on 1"]);
        assert_eq!(output.stdout.matches(fault).count(), 8, "{output:#?}");
        assert!(!output.stdout.contains('\u{1b}'));
        let heard = heard.lock().unwrap();
        assert_eq!(heard.len(), 8);
        assert!(heard.iter().all(|(_, body)| *body == heard[0].1));
    }
}

#[tokio::test]
async fn an_endpoint_that_hangs_up_is_retried_and_its_path_is_not_printed() {
    let (listener, url) = listen().await;
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let output = simulate(&Setup::bare(), &url, "decline").await;
    output.assert_error(&["given up on 1"]);
    assert_eq!(output.stdout.matches("there was no reply").count(), 8, "{output:#?}");
    assert!(!format!("{output:?}").contains("secret-path"));
}

#[tokio::test]
async fn retries_keep_to_waffos_schedule_and_stop_at_the_first_success() {
    let failed = Reply { status: 500, ..good() };
    let (url, heard) = endpoint(vec![failed, failed, failed, failed, good()]).await;
    let report = simulate(&Setup::bare(), &url, "decline --speed 3000").await.success();
    assert!(report.contains("ORDER_CLOSE: delivered on attempt 5"), "{report}");
    let heard = heard.lock().unwrap();
    assert_eq!(heard.len(), 5);
    for (pair, seconds) in heard.windows(2).zip([30, 60, 240, 1800]) {
        assert!(pair[1].0 - pair[0].0 >= Duration::from_secs(seconds) / 3000);
    }
}
