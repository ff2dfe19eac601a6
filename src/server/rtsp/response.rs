//! Builds RTSP responses. A refusal gives its reason in its body.

use std::fmt::Display;

use tokio::sync::oneshot;

/// A status code and its usual phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u16, &'static str);

impl Status {
    pub const OK: Self = Self(200, "OK");
    pub const BAD_REQUEST: Self = Self(400, "Bad Request");
    pub const UNAUTHORIZED: Self = Self(401, "Unauthorized");
    pub const NOT_FOUND: Self = Self(404, "Not Found");
    pub const METHOD_NOT_ALLOWED: Self = Self(405, "Method Not Allowed");
    pub const REQUEST_TIMEOUT: Self = Self(408, "Request Time-out");
    pub const TOO_LARGE: Self = Self(413, "Request Entity Too Large");
    pub const SESSION_NOT_FOUND: Self = Self(454, "Session Not Found");
    pub const WRONG_STATE: Self = Self(455, "Method Not Valid in This State");
    pub const NO_AGGREGATE: Self = Self(459, "Aggregate Operation Not Allowed");
    pub const UNSUPPORTED_TRANSPORT: Self = Self(461, "Unsupported Transport");
    pub const NOT_IMPLEMENTED: Self = Self(501, "Not Implemented");
    pub const UNAVAILABLE: Self = Self(503, "Service Unavailable");
    pub const UNSUPPORTED_VERSION: Self = Self(505, "RTSP Version Not Supported");
    pub const UNSUPPORTED_OPTION: Self = Self(551, "Option Not Supported");
}

/// Both sides are responses, so that a handler can refuse with `?`.
pub type Outcome<T = Response> = Result<T, Response>;

#[derive(Debug)]
pub struct Response {
    pub status: Status,
    headers: String,
    pub body: String,
    /// This is told once the response is on its way, so that packets can follow it.
    pub on_sent: Option<oneshot::Sender<()>>,
}

impl Response {
    pub fn ok() -> Self {
        Self { status: Status::OK, headers: String::new(), body: String::new(), on_sent: None }
    }

    pub fn refusal(status: Status, reason: impl Display) -> Self {
        let response = Self { status, ..Self::ok() }.with_body("text/plain", format!("{reason}\r\n"));
        if status == Status::UNAVAILABLE { response.with("Retry-After", 5) } else { response }
    }

    /// Adds a header. The value may quote the client, so anything in it that could end the line is left out.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.headers += &format!("{name}: {}\r\n", value.to_string().replace(char::is_control, ""));
        self
    }

    #[must_use]
    pub fn with_body(self, content_type: &str, body: String) -> Self {
        Self { body, ..self.with("Content-Type", content_type) }
    }

    /// `sequence` is the request's `CSeq`, if it had one.
    pub fn to_bytes(&self, sequence: Option<&str>) -> Vec<u8> {
        let Self { status: Status(code, phrase), headers, body, .. } = self;
        let sequence = sequence.map(|number| format!("CSeq: {number}\r\n")).unwrap_or_default();
        let length = if body.is_empty() { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
        format!("RTSP/1.0 {code} {phrase}\r\n{sequence}Server: warpline\r\n{headers}{length}\r\n{body}").into_bytes()
    }
}
