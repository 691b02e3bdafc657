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

mod admin;
mod body;
mod bridge;
mod caller;
mod certificates;
mod clock;
mod descriptors;
mod event;
mod faithful;
mod handler;
mod http;
mod key;
pub mod load;
mod member;
mod patience;
mod pgbouncer;
mod postgres;
mod process;
mod proxy;
mod repository;
mod setup;
mod subscriber;
mod waffo;

pub use body::{Body, MERCHANT_ID};
pub use bridge::Bridge;
pub use caller::{Answers, Caller};
pub use certificates::Authority;
pub use descriptors::{protobuf_json, rpcs};
pub use event::{findings, order_id, order_ids};
pub use faithful::assert_faithful;
pub use handler::{Handler, PUSH_SECRET, Posted, push_config};
pub use http::{Reply, http_client};
pub use key::{Key, MERCHANT_KEY, OTHER_KEY, WAFFO_KEY};
pub use member::{Member, joining};
pub use patience::{eventually, soon};
pub use pgbouncer::PgBouncer;
pub use postgres::{Database, POSTGRES_PASSWORD, Postgres, free_addr};
pub use process::{Memory, Output, Process, cli, cli_of, run};
pub use proxy::{Moment, Proxy, Toward};
pub use repository::{example_file, json_files, python, repository};
pub use setup::{Setup, account_config};
pub use subscriber::{Subscriber, after, earliest, latest, since};
pub use waffo::{BODY_LIMIT, WEBHOOK_PATH, Waffo, request_head};
