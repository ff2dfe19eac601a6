//! Builds responses: whole bodies, endless streams, and refusals as JSON.

use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::header::HeaderValue;
use hyper::{Response, StatusCode, Version};
use serde_json::{Value, json};

use super::chunk::BodyChunk;
use crate::server::access::REALM;

pub const BASIC_CHALLENGE: &str = "Basic realm=\"warpline\"";

pub type Reply = Response<UnsyncBoxBody<BodyChunk, Infallible>>;
pub type Outcome<T = Reply> = Result<T, Refusal>;

/// A response with an error status and a message for the user.
#[derive(Debug)]
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self(status, message.to_string())
    }

    pub fn into_reply(self) -> Reply {
        let mut reply = json(&json!({"error": self.1}));
        set_status(&mut reply, self.0);
        reply
    }
}

/// Sets a status, and the headers that go with it.
pub fn set_status(reply: &mut Reply, status: StatusCode) {
    match status {
        StatusCode::UNAUTHORIZED => set(reply, "www-authenticate", &format!("Basic realm=\"{REALM}\"")),
        StatusCode::METHOD_NOT_ALLOWED => set(reply, "allow", "GET, HEAD"),
        StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => set(reply, "retry-after", "5"),
        _ => {}
    }
    *reply.status_mut() = status;
}

pub fn whole(content_type: &str, body: impl Into<Bytes>) -> Reply {
    of_one_chunk(content_type, BodyChunk::Bytes(body.into()))
}

pub fn of_one_chunk(content_type: &str, chunk: BodyChunk) -> Reply {
    let mut reply = Response::new(Full::new(chunk).boxed_unsync());
    set(&mut reply, "content-type", content_type);
    reply
}

pub fn json(value: &Value) -> Reply {
    whole("application/json", format!("{value}\n"))
}

/// Makes a response whose body ends with the connection. It goes as HTTP/1.0, because simple clients cannot read chunks.
pub fn endless(
    content_type: &str,
    body: impl hyper::body::Body<Data = BodyChunk, Error = Infallible> + Send + 'static,
) -> Reply {
    let mut reply = Response::new(body.boxed_unsync());
    *reply.version_mut() = Version::HTTP_10;
    for (name, value) in [("content-type", content_type), ("connection", "close"), ("x-accel-buffering", "no")] {
        set(&mut reply, name, value);
    }
    reply
}

/// Returns the same response, with a body that keeps `value` alive until its last byte has been taken.
pub fn holding(reply: Reply, value: impl Send + 'static) -> Reply {
    // The closure only owns `value`. It goes into `map_err` because `map_frame` would lose the Content-Length.
    let keep = move |never| {
        let _kept = &value;
        never
    };
    reply.map(|body| body.map_err(keep).boxed_unsync())
}

pub fn set(reply: &mut Reply, name: &'static str, value: &str) {
    if let Ok(value) = HeaderValue::from_str(value) {
        reply.headers_mut().insert(name, value);
    }
}
