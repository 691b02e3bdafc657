//! Gathers the pages of a list, and says so if `--limit` cut it short.

use waffo_bridge_client::pages;

/// Calls `fetch` with a page size and token until the pages end or there are `limit` items.
pub async fn collect<T>(
    limit: usize,
    fetch: impl AsyncFnMut(u32, String) -> anyhow::Result<(Vec<T>, String)>,
) -> anyhow::Result<Vec<T>> {
    let gathered = pages::up_to(limit, fetch).await?;
    if !gathered.is_complete {
        eprintln!("Showing the first {limit}. There may be more; raise --limit to see them.");
    }
    Ok(gathered.items)
}

/// Like [`collect`], with no limit.
pub async fn collect_all<T>(
    fetch: impl AsyncFnMut(u32, String) -> anyhow::Result<(Vec<T>, String)>,
) -> anyhow::Result<Vec<T>> {
    collect(usize::MAX, fetch).await
}
