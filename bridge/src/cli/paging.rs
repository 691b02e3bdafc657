//! Gathers the pages of a list.

use crate::limits::LARGEST_PAGE;

/// Calls `fetch` with a page size and token until the pages end or there are `limit` items.
pub async fn collect<T>(
    limit: usize,
    mut fetch: impl AsyncFnMut(u32, String) -> anyhow::Result<(Vec<T>, String)>,
) -> anyhow::Result<Vec<T>> {
    let (mut items, mut token) = (Vec::new(), String::new());
    while items.len() < limit {
        let page;
        (page, token) = fetch((limit - items.len()).min(LARGEST_PAGE as usize) as u32, token).await?;
        items.extend(page);
        if token.is_empty() {
            return Ok(items);
        }
    }
    eprintln!("Showing the first {limit}. There may be more; raise --limit to see them.");
    Ok(items)
}

/// Like [`collect`], with no limit.
pub async fn collect_all<T>(
    fetch: impl AsyncFnMut(u32, String) -> anyhow::Result<(Vec<T>, String)>,
) -> anyhow::Result<Vec<T>> {
    collect(usize::MAX, fetch).await
}
