//! A minimal HTTP client for GET requests, which logs in, follows redirects, and tolerates the malformed responses of
//! cheap cameras.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::base::url::{Login, Url};

const MAX_HEADER_BYTES: u64 = 1 << 16;
const MAX_REDIRECTS: usize = 8;

/// Fetches one URL again and again.
pub struct CameraClient {
    url: Url,
    timeout: Duration,
    /// The way in which the server last wanted the credentials, which saves a request for each later snapshot.
    login: Option<(String, Login)>,
}

impl CameraClient {
    pub fn new(url: Url, timeout: Duration) -> Self {
        Self { url, timeout, login: None }
    }

    /// Returns the last response, which is a redirect only if that leads to another scheme or round in a circle.
    pub fn get(&mut self) -> io::Result<CameraResponse> {
        let mut url = self.url.clone();
        let mut response = self.get_with_login(&url)?;
        for _ in 0..MAX_REDIRECTS {
            let location = response.values("location").next().filter(|_| response.is_redirect());
            let Some(next) = location.and_then(|to| url.redirected_to(to)).filter(|next| next.scheme == "http") else {
                break;
            };
            (response, url) = (self.get_with_login(&next)?, next);
        }
        Ok(response)
    }

    /// Sends a request, and repeats it once if the server asks for another kind of login or has a new challenge.
    fn get_with_login(&mut self, url: &Url) -> io::Result<CameraResponse> {
        let Some(credentials) = url.credentials() else { return CameraResponse::get(url, self.timeout, None) };
        self.login.take_if(|(authority, _)| *authority != url.authority);
        let (_, login) = self.login.get_or_insert_with(|| (url.authority.clone(), Login::basic(credentials.clone())));
        let response = CameraResponse::get(url, self.timeout, Some(login))?;
        let challenges = response.values("www-authenticate").collect::<Vec<_>>().join(", ");
        let wants_digest = response.status == 401 && response.header_contains("www-authenticate", "digest");
        let Some(answer) = Login::new(credentials, &challenges).filter(|_| wants_digest) else { return Ok(response) };
        *login = answer;
        CameraResponse::get(url, self.timeout, Some(login))
    }
}

/// A response whose headers have been parsed. Reading from it gives the body, with any chunked encoding removed.
pub struct CameraResponse {
    pub status: u16,
    headers: Vec<(String, String)>,
    reader: BufReader<TcpStream>,
    is_chunked: bool,
    /// The number of bytes that remain in the current chunk, or in the whole body if it is not chunked.
    remaining: u64,
}

impl CameraResponse {
    /// Sends one request, and reads the response's headers.
    fn get(url: &Url, timeout: Duration, login: Option<&mut Login>) -> io::Result<Self> {
        let mut socket = url.connect(80, timeout)?;
        socket.set_read_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        let target = url.target.split('#').next().filter(|target| !target.is_empty()).unwrap_or("/");
        let login = login.map(|login| login.authorize("GET", target)).transpose()?;
        let request = format!(
            "GET {target} HTTP/1.1\r\nHost: {}\r\nUser-Agent: warpline/{}\r\nAccept: */*\r\nConnection: close\r\n{}\r\n",
            url.authority,
            env!("CARGO_PKG_VERSION"),
            login.map(|login| format!("Authorization: {login}\r\n")).unwrap_or_default()
        );
        socket.write_all(request.as_bytes())?;

        let (mut reader, mut head) = (BufReader::with_capacity(1 << 16, socket), Vec::new());
        let mut limited = reader.by_ref().take(MAX_HEADER_BYTES);
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") && limited.read_until(b'\n', &mut head)? > 0 {}
        let mut slots = [httparse::EMPTY_HEADER; 100];
        let mut parsed = httparse::Response::new(&mut slots);
        let outcome = httparse::ParserConfig::default()
            .allow_spaces_after_header_name_in_responses(true)
            .allow_multiple_spaces_in_response_status_delimiters(true)
            .ignore_invalid_headers_in_responses(true)
            .parse_response(&mut parsed, &head);
        if !outcome.is_ok_and(|status| status.is_complete()) {
            return Err(io::Error::other("the answer is not HTTP"));
        }
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        let headers =
            parsed.headers.iter().map(|header| (header.name.trim().to_lowercase(), text(header.value))).collect();
        let mut response = Self { status: parsed.code.unwrap_or(0), headers, reader, is_chunked: false, remaining: 0 };
        response.is_chunked = response.header_contains("transfer-encoding", "chunked");
        if !response.is_chunked {
            // Some cameras give an endless stream the length of its first frame, or 0.
            let length = response.values("content-length").find_map(|length| length.parse().ok());
            response.remaining =
                length.filter(|_| !response.header_contains("content-type", "multipart")).unwrap_or(u64::MAX);
        }
        Ok(response)
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    /// Returns whether the header `name` contains `word`. Both arguments must be in lower case.
    pub fn header_contains(&self, name: &str, word: &str) -> bool {
        self.values(name).any(|value| value.to_lowercase().contains(word))
    }

    pub fn is_redirect(&self) -> bool {
        matches!(self.status, 301..=303 | 307 | 308)
    }

    /// Reads the line that starts a chunk, and returns the chunk's size. Returns 0 at the end of the body.
    fn chunk_size(&mut self) -> io::Result<u64> {
        let mut line = Vec::new();
        let mut limited = self.reader.by_ref().take(1024);
        while line.trim_ascii().is_empty() {
            if limited.read_until(b'\n', &mut line)? == 0 {
                return Ok(0);
            }
        }
        let line = String::from_utf8_lossy(&line);
        u64::from_str_radix(line.split(';').next().unwrap_or_default().trim(), 16)
            .map_err(|_| io::Error::other("the answer's chunks are garbled"))
    }
}

impl Read for CameraResponse {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.is_chunked && self.remaining == 0 {
            self.remaining = self.chunk_size()?;
            self.is_chunked = self.remaining > 0;
        }
        let count = self.reader.by_ref().take(self.remaining).read(bytes)?;
        self.remaining -= count as u64;
        Ok(count)
    }
}
