//! Sends single HTTP requests to a running service.

use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

/// No reply that is read whole comes near this size.
const MAX_REPLY_BYTES: u64 = 1 << 20;

/// Sends a GET, or a POST if there is a `soap` body. Returns the reply unread, with its headers.
pub fn send(
    address: SocketAddr,
    path: &str,
    soap: Option<&str>,
    timeout: Duration,
) -> io::Result<BufReader<TcpStream>> {
    let mut socket = TcpStream::connect_timeout(&address, timeout)?;
    socket.set_read_timeout(Some(timeout))?;
    let (method, rest) = match soap {
        Some(body) => {
            ("POST", format!("Content-Type: application/soap+xml\r\nContent-Length: {}\r\n\r\n{body}", body.len()))
        }
        None => ("GET", "\r\n".to_owned()),
    };
    socket
        .write_all(format!("{method} {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n{rest}").as_bytes())?;
    Ok(BufReader::with_capacity(1 << 16, socket))
}

/// Works like `send`, and returns the reply's status and its body.
pub fn fetch(address: SocketAddr, path: &str, soap: Option<&str>, timeout: Duration) -> io::Result<(u16, String)> {
    let reply = io::read_to_string(send(address, path, soap, timeout)?.take(MAX_REPLY_BYTES))?;
    let parts = reply.split_once("\r\n\r\n").filter(|_| reply.starts_with("HTTP/"));
    let parsed = parts.and_then(|(head, body)| Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned())));
    parsed.ok_or_else(|| io::Error::other("the answer is not HTTP"))
}
