//! Splits what a client sends into requests and interleaved packets.
//!
//! `rtsp_types` would refuse bare line feeds and URIs that are only a path, both of which clients send.

use bytes::{Buf, BytesMut};

use super::response::{Outcome, Response, Status};
use crate::base::limits::{MAX_BODY_BYTES, MAX_HEADER_BYTES};

const MAX_HEADERS: usize = 100;

pub enum Message {
    Request(Request),
    /// An RTCP packet or an empty line, which only shows that the client is alive.
    KeepAlive,
}

/// A request's line and headers. No method that we serve has a use for its body.
pub struct Request {
    pub method: String,
    pub uri: String,
    pub version: String,
    headers: Vec<(String, Vec<u8>)>,
}

impl Request {
    pub fn header_bytes(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_slice())
    }

    /// Returns the first header of this name, if it is text and not empty.
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.header_bytes(name)?).ok().filter(|value| !value.is_empty())
    }

    /// Returns the items of a list, whether commas separate them or the header is repeated.
    pub fn list(&self, name: &str) -> Vec<&str> {
        let named = self.headers.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name));
        let items = named.filter_map(|(_, value)| str::from_utf8(value).ok()).flat_map(|value| value.split(','));
        items.map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    pub fn sequence(&self) -> Option<&str> {
        self.header("CSeq").filter(|number| number.bytes().all(|byte| byte.is_ascii_digit()))
    }

    /// Returns the session's id, without the parameters that some clients send back with it.
    pub fn session(&self) -> Option<&str> {
        self.header("Session")?.split(';').next().map(str::trim)
    }
}

/// Removes the first message from `received`, if all of it has come. After an error the connection must close, because
/// the start of the next message is unknown.
pub fn take_message(received: &mut BytesMut) -> Outcome<Option<Message>> {
    let found = match received[..] {
        [] | [b'$'] | [b'$', _] | [b'$', _, _] => None,
        [b'$', _, high, low, ..] => Some((Message::KeepAlive, 4 + usize::from(u16::from_be_bytes([high, low])))),
        [b'\r' | b'\n', ..] => Some((Message::KeepAlive, 1)),
        _ => parse_request(received)?.map(|(request, len)| (Message::Request(request), len)),
    };
    Ok(found.filter(|(_, len)| *len <= received.len()).map(|(message, len)| {
        received.advance(len);
        message
    }))
}

/// Returns a request whose headers have come, and its length with its body.
fn parse_request(received: &[u8]) -> Outcome<Option<(Request, usize)>> {
    let head = &received[..received.len().min(MAX_HEADER_BYTES)];
    let too_large = || {
        let limits = format!("{MAX_HEADERS} headers, {MAX_HEADER_BYTES} bytes of them and a body of {MAX_BODY_BYTES}");
        Response::refusal(Status::TOO_LARGE, format!("a request may have {limits}"))
    };
    let incomplete = || if head.len() < MAX_HEADER_BYTES { Ok(None) } else { Err(too_large()) };
    let not_rtsp = || Response::refusal(Status::BAD_REQUEST, "this port speaks plain RTSP; open it as rtsp://");
    if !head.first().is_some_and(u8::is_ascii_alphabetic) {
        return Err(not_rtsp());
    }
    let Some(line_len) = memchr::memchr(b'\n', head).map(|at| at + 1) else { return incomplete() };
    let line = String::from_utf8_lossy(&head[..line_len]);
    let [method, uri, version] = split_line(&line).ok_or_else(not_rtsp)?.map(str::to_owned);

    let mut slots = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let (headers_len, headers) = match httparse::parse_headers(&head[line_len..], &mut slots) {
        Ok(httparse::Status::Complete(parsed)) => parsed,
        Ok(httparse::Status::Partial) => return incomplete(),
        Err(httparse::Error::TooManyHeaders) => return Err(too_large()),
        Err(error) => return Err(Response::refusal(Status::BAD_REQUEST, format!("a header is malformed: {error}"))),
    };
    let headers = headers.iter().map(|header| (header.name.to_owned(), header.value.trim_ascii().to_vec())).collect();
    let request = Request { method, uri, version, headers };
    let refusal = match request.header("Content-Length").map_or(Ok(0), str::parse::<usize>) {
        Ok(body_len @ ..=MAX_BODY_BYTES) => return Ok(Some((request, line_len + headers_len + body_len))),
        Ok(_) => too_large(),
        Err(_) => Response::refusal(Status::BAD_REQUEST, "Content-Length is not a number of bytes"),
    };
    Err(request.sequence().into_iter().fold(refusal, |refusal, number| refusal.with("CSeq", number)))
}

/// Splits a request's line into its method, its URI and its version.
fn split_line(line: &str) -> Option<[&str; 3]> {
    let (method, rest) = line.trim_end().split_once(' ')?;
    let (uri, version) = rest.rsplit_once(' ')?;
    version.starts_with("RTSP/").then_some([method, uri.trim(), version])
}
