//! The one deadline on everything that a test waits for.

use std::time::Duration;

/// Long enough for a debug build on a busy machine. It turns a hang into a failure, and measures nothing.
const PATIENCE: Duration = Duration::from_secs(60);

/// Awaits `future`, and fails the test, naming `what`, if it never comes.
pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.map_err(|_| what).expect("gave up waiting for")
}

/// Asks again and again until `holds`, and fails the test, naming `what`, if it never does.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    soon(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}
