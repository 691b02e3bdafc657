//! Visits the console over plain HTTP, with the headers that a browser would send.

use reqwest::{Client, RequestBuilder, Url};
use waffo_tests::{Bridge, Reply, http_client};

/// The pages that need no id.
pub const SECTIONS: [&str; 6] = ["/", "/events", "/deliveries", "/groups", "/drift", "/refusals"];

#[derive(Clone)]
pub struct Visitor {
    pub origin: String,
    pub cookie: String,
    client: Client,
}

impl Visitor {
    pub fn at(origin: &str) -> Self {
        Self { origin: origin.to_owned(), cookie: String::new(), client: http_client() }
    }

    pub fn of(bridge: &Bridge) -> Self {
        Self::at(&format!("http://{}", bridge.admin_addr))
    }

    pub async fn signed_in(bridge: &Bridge, token: &str) -> Self {
        let visitor = Self::of(bridge);
        let reply = visitor.post("/sign-in", &[("token", token)]).await;
        assert_eq!((reply.status, reply.header("location")), (303, "/"));
        let cookie = reply.header("set-cookie").split(';').next().expect("a cookie").to_owned();
        Self { cookie, ..visitor }
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.get_with(path, &[]).await
    }

    pub async fn get_with(&self, path: &str, headers: &[(&str, &str)]) -> Reply {
        self.send(self.client.get(format!("{}{path}", self.origin)), headers).await
    }

    /// A page that must be there.
    pub async fn page(&self, path: &str) -> String {
        let reply = self.get(path).await;
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        reply.body
    }

    /// Submits a form from one of the console's own pages.
    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        self.post_with(path, fields, &[("origin", &self.origin)]).await
    }

    pub async fn post_with(&self, path: &str, fields: &[(&str, &str)], headers: &[(&str, &str)]) -> Reply {
        let request = self.client.post(format!("{}{path}", self.origin)).body(encode(fields));
        self.send(request.header("content-type", "application/x-www-form-urlencoded"), headers).await
    }

    async fn send(&self, request: RequestBuilder, headers: &[(&str, &str)]) -> Reply {
        let request = request.header("cookie", format!("other=1; {}", self.cookie));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        Reply::to(request).await.expect("an HTTP reply")
    }
}

pub fn encode(fields: &[(&str, &str)]) -> String {
    let url = Url::parse_with_params("http://localhost/", fields).expect("a URL");
    url.query().unwrap_or_default().to_owned()
}

/// Each piece of `html` that stands between `start` and the next `end`.
pub fn between<'a>(html: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    html.split(start).skip(1).filter_map(|rest| Some(rest.split_once(end)?.0)).collect()
}

/// The names and values that a page's forms carry unseen.
pub fn hidden_fields(html: &str) -> Vec<(&str, &str)> {
    let inputs = between(html, r#"type="hidden" name=""#, "\">");
    inputs.into_iter().filter_map(|input| input.split_once(r#"" value=""#)).collect()
}

/// Asserts that the page reads as each of `phrases`, with every tag taken for a space.
#[track_caller]
pub fn assert_says(html: &str, phrases: &[&str]) {
    let text = between(html, ">", "<").join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in: {text}");
    }
}
