//! Reads a request's credentials from HTTP, and turns the access rule's denials into responses.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hyper::header::{AUTHORIZATION, COOKIE, HOST, HeaderName, ORIGIN};
use hyper::http::request::Parts;
use hyper::{HeaderMap, StatusCode};

use super::reply::{self, Refusal, Reply};
use crate::server::access::{Credentials, Denial, DigestScope, Gate};

/// Collects what a request shows of who sent it. `in_url` is the token from its query.
pub fn credentials(gate: &Gate, head: &Parts, in_url: Option<&str>) -> Credentials {
    let [host, origin] = [HOST, ORIGIN].map(|name| text(&head.headers, name).map(str::to_owned));
    let mut credentials = Credentials { host, origin, ..Credentials::default() };
    // A token in the link that was opened overrides any that the browser has cached.
    if let Some(token) = in_url {
        credentials.tokens.push(token.into());
        return credentials;
    }
    if let Some(header) = head.headers.get(AUTHORIZATION) {
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        let scope = DigestScope::Http { method: head.method.as_str(), target };
        credentials.add_authorization(header.as_bytes(), &gate.digest, scope);
    }
    credentials.tokens.extend(in_cookies(&head.headers));
    credentials
}

/// Turns a denial into a response. A client whose Digest nonce is stale is given a new one.
pub fn refuse(gate: &Gate, denial: Denial) -> Reply {
    let mut reply = Refusal::from(denial).into_reply();
    if denial == Denial::StaleNonce {
        reply::set(&mut reply, "www-authenticate", &gate.digest.http_challenge(true));
    }
    reply
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        let message = match denial {
            Denial::ForeignOrigin => {
                "this request comes from another site's page; behind a proxy, add its name to allow_host"
            }
            Denial::UnknownHost => {
                "this host name is not known here; use the IP address, or add the name to allow_host"
            }
            Denial::NoValidToken => "a valid token is needed, as a Bearer token, as the password or as ?token=",
            Denial::StaleNonce => "this digest's nonce is no longer valid; answer the new challenge",
            Denial::TooManyFailures => "too many logins from this address have failed; try again later",
            Denial::WatchOnly => "this token may watch, but not steer",
        };
        let status = match denial {
            Denial::NoValidToken | Denial::StaleNonce => StatusCode::UNAUTHORIZED,
            Denial::TooManyFailures => StatusCode::TOO_MANY_REQUESTS,
            Denial::ForeignOrigin | Denial::UnknownHost | Denial::WatchOnly => StatusCode::FORBIDDEN,
        };
        Self::new(status, message)
    }
}

/// Makes the cookie that carries a page's `?token=` on to its scripts, styles and requests. It has no `Path`, so it
/// stays under a proxy's prefix.
pub fn cookie(headers: &HeaderMap, token: &str) -> String {
    format!("{}={}; HttpOnly; SameSite=Strict", cookie_name(headers), URL_SAFE_NO_PAD.encode(token))
}

/// The name includes the port, because browsers share cookies among ports and each camera has a token of its own.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = text(headers, HOST).and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    format!("warpline{}", port.unwrap_or(0))
}

fn in_cookies(headers: &HeaderMap) -> impl Iterator<Item = Vec<u8>> {
    let name = cookie_name(headers);
    let pairs = text(headers, COOKIE).unwrap_or_default().split(';').filter_map(|pair| pair.trim().split_once('='));
    pairs.filter(move |(key, _)| *key == name).filter_map(|(_, value)| URL_SAFE_NO_PAD.decode(value).ok()).take(4)
}

/// A header that is not text counts as present and empty.
fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}
