//! The URLs of cameras and servers: parsing them, escaping them so that every program reads them alike, and keeping
//! their secrets out of messages.

mod login;
mod parts;
mod query;
mod redact;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

pub use login::Login;
use percent_encoding::percent_decode_str;
pub use redact::{Secrets, redact, redact_urls};

use self::parts::{MASK, UrlParts, mask, split_port};
use self::query::up_to_named_secrets;
use crate::base::error::{Error, Result};
use crate::base::spec::{Spec, unknown};

const SCHEMES: [&str; 7] = ["rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "csi"];

/// A parsed URL. `Display` hides its secrets, and only `exposed` gives them.
#[derive(Clone, PartialEq)]
pub struct Url {
    pub scheme: String,
    /// The `user:password` part, percent-encoded.
    login: Option<String>,
    /// The host, with its port if one is given.
    pub authority: String,
    /// The path and the query, percent-encoded.
    pub target: String,
}

impl Url {
    /// Parses the text after `scheme://`. An error never quotes it, since any part of a bad URL may be a password.
    pub fn parse(scheme: &str, rest: &str) -> Result<Self> {
        if !SCHEMES.contains(&scheme) {
            return Err(unknown("scheme", scheme, SCHEMES));
        }
        let parts = UrlParts::of(rest).ok_or_else(|| {
            Error::invalid(format!("the host or port is not valid; write {scheme}://[USER:PASSWORD@]HOST[:PORT]/PATH"))
        })?;
        let target = escape(parts.target(), "\"'\\<>`");
        Ok(Self {
            scheme: scheme.to_owned(),
            login: parts.login().map(|login| escape(&escape_stray_percents(login), "\"'\\<>`@/?#[]{}|^")),
            authority: parts.authority().to_owned(),
            target: if target.starts_with('?') { format!("/{target}") } else { target },
        })
    }

    /// Returns the whole URL with its secrets, to hand to a child process. It holds no space, quote or backslash, so
    /// every parser sees one word.
    pub fn exposed(&self) -> String {
        format!("{}://{}", self.scheme, self.after_scheme())
    }

    fn after_scheme(&self) -> String {
        let login = self.login.as_ref().map(|login| format!("{login}@")).unwrap_or_default();
        format!("{login}{}{}", self.authority, self.target)
    }

    /// Returns a warning if the text could also have meant another host.
    pub fn ambiguity(&self) -> Option<String> {
        let advice = "if it ends the password, write the password's `@`, `/` and `?` as %40, %2F and %3F";
        let rest = UrlParts::of(&self.after_scheme())?.ambiguous_span();
        rest.map(|_| format!("{self} has an `@` after the host, which is taken as part of the path; {advice}"))
    }

    /// Returns the `,key=value` pairs after the path, which are probably mistyped settings; a literal comma is %2C.
    /// A key inside a redacted secret is masked too, unless it is one edit away from a `known` key.
    pub fn stray_keys(&self, known: &[&str]) -> Result<Vec<(String, String)>> {
        let shown = Spec::parse_path(&self.to_string())?.into_pairs();
        let mut hidden =
            up_to_named_secrets(&self.target).filter_map(|item| Spec::parse_path(item).ok()?.into_pairs().pop());
        let Some((key, _)) = hidden.next().filter(|_| shown.is_empty()) else { return Ok(shown) };
        let is_typo = known.iter().any(|name| strsim::damerau_levenshtein(&key, name) == 1);
        Ok(vec![(if is_typo { key } else { MASK.to_owned() }, MASK.to_owned())])
    }

    /// Returns the URL that a `Location` header leads to, or `None` if it names none. The login goes along only to the
    /// same host.
    pub fn redirected_to(&self, location: &str) -> Option<Self> {
        let next = url::Url::parse(&format!("{}://{}{}", self.scheme, self.authority, self.target))
            .ok()?
            .join(location)
            .ok()?;
        let mut next = Self::parse(next.scheme(), &next[url::Position::BeforeUsername..]).ok()?;
        if next.login.is_none() && split_port(&next.authority).0.eq_ignore_ascii_case(split_port(&self.authority).0) {
            next.login.clone_from(&self.login);
        }
        Some(next)
    }

    pub fn is_rtsp(&self) -> bool {
        self.scheme.starts_with("rtsp")
    }

    /// Returns `user:password` with its percent-encoding undone, for authentication.
    pub fn credentials(&self) -> Option<Vec<u8>> {
        let login = self.login.as_ref()?;
        Some(percent_decode_str(login).chain((!login.contains(':')).then_some(b':')).collect())
    }

    /// Returns `host:port` in a canonical form: in lower case, and always with a port.
    pub fn endpoint(&self, default_port: u16) -> String {
        let (host, port) = split_port(&self.authority);
        format!("{}:{}", host.to_lowercase(), port.and_then(|port| port.parse().ok()).unwrap_or(default_port))
    }

    /// Connects to the first of the host's addresses that answers. `timeout` applies to each address.
    pub fn connect(&self, default_port: u16, timeout: Duration) -> io::Result<TcpStream> {
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in self.endpoint(default_port).to_socket_addrs()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        outcome
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.after_scheme();
        let shown = UrlParts::of(&text).map_or_else(|| MASK.to_owned(), |parts| mask(&text, parts.secrets()));
        write!(f, "{}://{shown}", self.scheme)
    }
}

/// Encodes each `%` that does not begin an escape. ffmpeg takes such a one as it is, but GStreamer drops the password.
fn escape_stray_percents(text: &str) -> String {
    let begins_escape =
        |part: &str| part.as_bytes().get(..2).is_some_and(|pair| pair.iter().all(u8::is_ascii_hexdigit));
    let mut parts = text.split('%');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + if begins_escape(part) { "%" } else { "%25" } + part)
}

/// Percent-encodes spaces, control characters, non-ASCII bytes, and the characters in `also`.
fn escape(text: &str, also: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !also.as_bytes().contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}
