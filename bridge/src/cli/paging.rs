//! Gathers the pages of a list, and says so if `--limit` cut it short.

use waffo_bridge_client::Pages;

/// Calls `fetch` with a page size and token until the pages end or there are `limit` items.
pub async fn collect<T>(
    limit: usize,
    mut fetch: impl AsyncFnMut(u32, String) -> anyhow::Result<(Vec<T>, String)>,
) -> anyhow::Result<Vec<T>> {
    let mut pages = Pages::new(limit);
    while let Some((size, token)) = pages.next_request() {
        let (items, next_token) = fetch(size, token).await?;
        pages.add(items, next_token);
    }
    if !pages.is_complete() {
        say_limited(limit);
    }
    Ok(pages.items)
}

pub fn say_limited(limit: usize) {
    eprintln!("Showing the first {limit}. There may be more; raise --limit to see them.");
}

/// Like [`collect`], with no limit.
pub async fn collect_all<T>(
    fetch: impl AsyncFnMut(u32, String) -> anyhow::Result<(Vec<T>, String)>,
) -> anyhow::Result<Vec<T>> {
    collect(usize::MAX, fetch).await
}
