//! Gathers the pages of any list.

/// The most that the bridge puts in a page.
const LARGEST_PAGE: usize = 1_000;

pub struct Gathered<T> {
    pub items: Vec<T>,
    /// False if the limit was reached before the last page.
    pub is_complete: bool,
}

/// Calls `fetch` with a page size and token until the pages end or there are `limit` items. `fetch` gives a page's
/// items and its `next_page_token`.
pub async fn up_to<T, E>(
    limit: usize,
    mut fetch: impl AsyncFnMut(u32, String) -> Result<(Vec<T>, String), E>,
) -> Result<Gathered<T>, E> {
    let (mut items, mut token) = (Vec::new(), String::new());
    while items.len() < limit {
        let page;
        (page, token) = fetch((limit - items.len()).min(LARGEST_PAGE) as u32, token).await?;
        items.extend(page);
        if token.is_empty() {
            return Ok(Gathered { items, is_complete: true });
        }
    }
    Ok(Gathered { items, is_complete: false })
}
