//! What the probe takes for a hang.

use std::time::Duration;

use futures_util::future::try_join_all;
use waffo_tests::Setup;

#[tokio::test]
async fn a_long_queue_of_writes_that_moves_is_no_hang() {
    let setup = Setup::bare();
    let store = super::open(&setup).await;
    let slow_write = |_| {
        store.write(|_| {
            std::thread::sleep(Duration::from_millis(200));
            Ok(())
        })
    };
    let (written, ()) = tokio::join!(biased; try_join_all((0..20).map(slow_write)), store.probe());
    assert_eq!((written.err(), store.failure().borrow().clone()), (None, None));
}
