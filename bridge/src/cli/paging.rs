//! Gathers the pages of a list, and says so if `--limit` cut it short.

use waffo_bridge_client::pages;

/// Calls `fetch` with a page size and token until the pages end or there are `limit` items.
pub async fn collect<T>(
    limit: usize,
    fetch: impl AsyncFnMut(u32, String) -> anyhow::Result<(Vec<T>, String)>,
) -> anyhow::Result<Vec<T>> {
    let gathered = pages::up_to(limit, fetch).await?;
    if !gathered.is_complete {
        say_limited(limit);
    }
    Ok(gathered.items)
}

/// Cuts a list that had to be fetched whole.
pub fn first<T>(limit: usize, mut items: Vec<T>) -> Vec<T> {
    if items.len() > limit {
        items.truncate(limit);
        say_limited(limit);
    }
    items
}

fn say_limited(limit: usize) {
    eprintln!("Showing the first {limit}. There may be more; raise --limit to see them.");
}

/// Like [`collect`], with no limit.
pub async fn collect_all<T>(
    fetch: impl AsyncFnMut(u32, String) -> anyhow::Result<(Vec<T>, String)>,
) -> anyhow::Result<Vec<T>> {
    collect(usize::MAX, fetch).await
}
