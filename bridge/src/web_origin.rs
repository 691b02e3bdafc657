//! Keeps web sites out: a page in the operator's browser can send requests even to loopback.
//!
//! It can do so in two ways. It names our address, and then `Origin` names the page. Or it points its own name
//! at our address, and then `Host` has that name.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri};

/// The names that the bridge may be reached by, besides `localhost` and any IP address.
#[derive(Clone)]
pub struct OwnNames(Arc<[String]>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestSource {
    /// It has no `Origin`, which a browser gives every POST.
    Unnamed,
    OurPage,
    OtherPage,
    /// It was sent to a name that is not ours, so `Origin` proves nothing.
    UnknownHost,
}

impl OwnNames {
    pub fn new(names: Vec<String>) -> Self {
        Self(names.into())
    }

    pub fn sender_of(&self, uri: &Uri, headers: &HeaderMap) -> RequestSource {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        // HTTP/2 has the host in the URI.
        let host = uri.authority().map(Authority::as_str).or(header("host")).unwrap_or_default();
        if !host.parse::<Authority>().is_ok_and(|authority| self.include(authority.host())) {
            return RequestSource::UnknownHost;
        }
        match header("origin").map(|origin| origin.split_once("://")) {
            None => RequestSource::Unnamed,
            Some(Some((_, origin))) if origin == host => RequestSource::OurPage,
            Some(_) => RequestSource::OtherPage,
        }
    }

    /// This stops DNS rebinding: a site can point its own name at this address, but `Host` then has that name.
    fn include(&self, name: &str) -> bool {
        name == "localhost"
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.0.iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}

#[cfg(test)]
mod tests {
    use axum::http::header::{HOST, ORIGIN};

    use super::*;

    #[test]
    fn a_request_is_told_by_its_host_and_origin() {
        let names = OwnNames::new(vec!["ops.example".into()]);
        for (uri, host, origin, sender) in [
            ("/", Some("127.0.0.1:1"), None, RequestSource::Unnamed),
            ("/", Some("OPS.example"), None, RequestSource::Unnamed),
            ("http://[::1]:1/", None, None, RequestSource::Unnamed),
            ("/", Some("localhost:1"), Some("http://localhost:1"), RequestSource::OurPage),
            ("/", Some("localhost:1"), Some("http://localhost:2"), RequestSource::OtherPage),
            ("/", Some("localhost:1"), Some("null"), RequestSource::OtherPage),
            ("/", Some("localhost:1"), Some(""), RequestSource::OtherPage),
            ("/", Some("site.example"), Some("http://site.example"), RequestSource::UnknownHost),
            ("/", Some("localhost.site.example"), None, RequestSource::UnknownHost),
            ("http://site.example/", Some("localhost"), None, RequestSource::UnknownHost),
            ("/", None, None, RequestSource::UnknownHost),
        ] {
            let given = [(HOST, host), (ORIGIN, origin)].into_iter();
            let headers = given.filter_map(|(name, value)| Some((name, value?.parse().unwrap()))).collect();
            assert_eq!(names.sender_of(&uri.parse().unwrap(), &headers), sender, "{uri} {headers:?}");
        }
    }
}
