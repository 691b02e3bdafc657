//! Tasks that must run for as long as the bridge does. If one ends the bridge stops, rather than go on
//! without it.

use std::collections::HashMap;

use anyhow::anyhow;
use tokio::task::{Id, JoinSet};

#[derive(Default)]
pub struct Supervisor {
    tasks: JoinSet<()>,
    names: HashMap<Id, &'static str>,
}

impl Supervisor {
    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.names.insert(self.tasks.spawn(task).id(), name);
    }

    /// Waits for a task to end or panic, and names it. A call that is cancelled misses nothing.
    pub async fn failure(&mut self) -> anyhow::Error {
        let (id, how) = match self.tasks.join_next_with_id().await {
            Some(Ok((id, ()))) => (id, "stopped"),
            Some(Err(error)) => (error.id(), "panicked"),
            None => std::future::pending().await,
        };
        anyhow!("{} {how}, and the bridge cannot go on without it", self.names.get(&id).unwrap_or(&"a task"))
    }

    /// Waits for every task to end by itself.
    pub async fn join(mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    pub async fn abort(mut self) {
        self.tasks.shutdown().await;
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures_util::FutureExt;

    use super::Supervisor;

    #[tokio::test]
    async fn a_task_that_ends_or_panics_is_named_and_one_that_runs_is_not() {
        let mut supervisor = Supervisor::default();
        supervisor.spawn("the steady one", pending());
        supervisor.spawn("the quitter", async {});
        assert!(supervisor.failure().await.to_string().starts_with("the quitter stopped"));
        supervisor.spawn("the faulty one", async { panic!("a bug") });
        assert!(supervisor.failure().await.to_string().starts_with("the faulty one panicked"));
        assert!(supervisor.failure().now_or_never().is_none());
    }
}
