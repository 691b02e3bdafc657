//! The harness of the end-to-end tests and benchmarks. It starts the real binary on loopback, plays Waffo
//! on one side and subscribers on the other, and uses none of the bridge's own code to do so.
//!
//! ```no_run
//! # use waffo_tests::{Body, Bridge, earliest, order_id};
//! # async fn example() {
//! let bridge = Bridge::start().await;
//! bridge.waffo().deliver(Body::payment("A1")).await;
//! assert_eq!(order_id(&bridge.subscribe(earliest()).await.next().await), "A1");
//! # }
//! ```
//!
//! Nothing here waits for ever, and whatever is started is killed when it is dropped.

mod body;
mod bridge;
mod caller;
mod certificates;
mod event;
mod key;
pub mod load;
mod member;
mod patience;
mod postgres;
mod process;
mod proxy;
mod setup;
mod subscriber;
mod waffo;

pub use body::{Body, MERCHANT_ID, example_file, json_files, repository};
pub use bridge::Bridge;
pub use caller::{Answers, Caller, rpcs};
pub use certificates::Authority;
pub use event::{assert_faithful, findings, order_id, order_ids, protobuf_json};
pub use key::{Key, MERCHANT_KEY, OTHER_KEY, WAFFO_KEY};
pub use member::{Member, joining};
pub use patience::soon;
pub use postgres::{Database, POSTGRES_PASSWORD, Postgres};
pub use process::{Memory, Output, Process, cli, cli_of, run};
pub use proxy::{Moment, Proxy};
pub use setup::Setup;
pub use subscriber::{Subscriber, after, earliest, latest, since};
pub use waffo::{Reply, WEBHOOK_PATH, Waffo};
