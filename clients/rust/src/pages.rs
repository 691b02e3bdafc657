//! Gathers the pages of any list.

/// The most that the bridge puts in a page.
const LARGEST_PAGE: usize = 1_000;

/// Says which page to ask for, until the pages end or it has enough items.
pub struct Pages<T> {
    pub items: Vec<T>,
    limit: usize,
    /// `None` after the last page.
    token: Option<String>,
}

impl<T> Pages<T> {
    pub fn new(limit: usize) -> Self {
        Self { items: Vec::new(), limit, token: Some(String::new()) }
    }

    /// The `page_size` and `page_token` to send.
    pub fn next_request(&self) -> Option<(u32, String)> {
        let size = self.limit.saturating_sub(self.items.len()).min(LARGEST_PAGE) as u32;
        self.token.clone().filter(|_| size > 0).map(|token| (size, token))
    }

    pub fn add(&mut self, items: Vec<T>, next_page_token: String) {
        self.items.extend(items);
        self.token = Some(next_page_token).filter(|token| !token.is_empty());
    }

    /// Whether it has had the last page.
    pub fn is_complete(&self) -> bool {
        self.token.is_none()
    }
}
