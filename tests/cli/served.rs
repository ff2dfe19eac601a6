//! Starts warpline as a server on a free port, and provides a minimal HTTP client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use image::RgbImage;

use crate::rig::{Rig, grey_clip};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Arguments for an endless 32x32 input that starts at once. They need a folder from `with_clip`.
pub const CLIP: &str = "-i clip.y4m --loop --lens equidistant";

pub fn with_clip() -> Rig {
    let rig = Rig::new();
    rig.write("clip.y4m", grey_clip(20));
    rig
}

/// Calls `poll` until it returns a value. After `TIMEOUT` it panics, and names `what` it waited for.
#[track_caller]
pub fn eventually<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(start.elapsed() < TIMEOUT, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A running warpline, with its log. Dropping it kills the process.
pub struct Served {
    pub child: Child,
    /// The address that the server listens on, such as `127.0.0.1:41234`.
    pub address: String,
    log: Arc<Mutex<String>>,
}

impl Served {
    pub fn start(rig: &Rig, arguments: &str) -> Self {
        Self::spawn(&mut rig.command(&format!("{arguments} --listen 127.0.0.1:0"))).listening()
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (stderr, log) = (BufReader::new(child.stderr.take().unwrap()), Arc::new(Mutex::new(String::new())));
        let written = log.clone();
        std::thread::spawn(move || {
            stderr.lines().map_while(Result::ok).for_each(|line| written.lock().unwrap().push_str(&(line + "\n")));
        });
        Self { child, address: String::new(), log }
    }

    /// Waits until the log names the server's address, and stores that address.
    pub fn listening(mut self) -> Self {
        self.address = eventually("the address", || {
            assert!(self.child.try_wait().unwrap().is_none(), "it ended: {}", self.log());
            Some(self.log().split_once("serving on http://")?.1.split('/').next()?.to_owned())
        });
        self
    }

    /// Reads a figure of the process's memory from `/proc`, in megabytes.
    pub fn megabytes(&self, key: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 1024 / 1_000_000
    }

    /// Returns the process ids of the service's children.
    pub fn children(&self) -> Vec<String> {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        let lists = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok());
        lists.flat_map(|list| list.split_whitespace().map(str::to_owned).collect::<Vec<_>>()).collect()
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Sends SIGHUP, and returns the log's line about the outcome.
    pub fn reload(&self) -> String {
        let before = self.log().len();
        self.send_sighup();
        eventually("the reload", || {
            let is_outcome = |line: &&str| line.contains("are in effect") || line.contains("former settings stay");
            self.log()[before..].lines().find(is_outcome).map(str::to_owned)
        })
    }

    pub fn send_sighup(&self) {
        assert!(Command::new("kill").args(["-HUP", &self.child.id().to_string()]).status().unwrap().success());
    }

    #[track_caller]
    pub fn await_log(&self, words: &str) {
        eventually(words, || self.log().contains(words).then_some(()));
    }

    pub fn get(&self, path: &str) -> HttpResponse {
        self.request("GET", path, &[], "")
    }

    /// Sends a request, and reads the response's head. Each header is a whole line, such as `Origin: null`.
    pub fn request(&self, method: &str, path: &str, headers: &[&str], body: &str) -> HttpResponse {
        let mut request = format!("{method} {path} HTTP/1.1\r\nConnection: close\r\n");
        for default in [format!("Host: {}", self.address), format!("Content-Length: {}", body.len())] {
            if !headers.iter().any(|header| header.split(':').next() == default.split(':').next()) {
                request += &format!("{default}\r\n");
            }
        }
        request.extend(headers.iter().map(|header| format!("{header}\r\n")));
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.write_all(format!("{request}\r\n{body}").as_bytes()).unwrap();
        HttpResponse::read(socket)
    }

    /// Sends a request to the API, checks the response's status, and returns its JSON.
    #[track_caller]
    pub fn api(&self, status: u16, request: &str, body: &str) -> serde_json::Value {
        let (method, path) = request.split_once(' ').unwrap();
        let response = self.request(method, &format!("/api/{path}"), &[], body);
        let (actual, json) = (response.status, response.json());
        assert_eq!(actual, status, "{request} {body}: {json}");
        json
    }

    /// Returns the value of a metric. `series` includes the labels, and leaves out the prefix `warpline_`.
    pub fn metric(&self, series: &str) -> f64 {
        let (text, start) = (self.get("/metrics").text(), format!("warpline_{series} "));
        text.lines().find_map(|line| line.strip_prefix(&start)).expect(&text).parse().unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// A response whose body is still to be read.
pub struct HttpResponse {
    pub status: u16,
    pub head: String,
    pub body: BufReader<TcpStream>,
}

impl HttpResponse {
    /// Reads the head of the response to a request that has been sent on `socket`.
    pub fn read(socket: TcpStream) -> Self {
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        let mut answer = Self { status: 0, head: String::new(), body: BufReader::new(socket) };
        answer.head = answer.read_head();
        answer.status = answer.head.split(' ').nth(1).expect("no answer").parse().unwrap();
        answer
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        field(&self.head, name)
    }

    pub fn bytes(mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.body.read_to_end(&mut bytes).unwrap();
        bytes
    }

    /// Reads a stream until the server closes it.
    #[track_caller]
    pub fn await_end(mut self) {
        eventually("the stream's end", || (self.body.read(&mut [0; 1 << 16]).unwrap_or(0) == 0).then_some(()));
    }

    pub fn text(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    pub fn json(self) -> serde_json::Value {
        serde_json::from_slice(&self.bytes()).unwrap()
    }

    pub fn picture(self) -> RgbImage {
        assert_eq!((self.status, self.header("Content-Type")), (200, Some("image/jpeg")));
        image::load_from_memory(&self.bytes()).unwrap().to_rgb8()
    }

    pub fn take(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.body.read_exact(&mut bytes).unwrap();
        bytes
    }

    /// Reads the next part of a multipart stream, and returns its capture timestamp and its JPEG.
    pub fn part(&mut self) -> (f64, Vec<u8>) {
        const BOUNDARY: &[u8] = b"\r\n--boundarydonotcross\r\n";
        let head = self.read_head();
        assert_eq!(field(&head, "Content-Type"), Some("image/jpeg"), "{head}");
        let jpeg = self.take(field(&head, "Content-Length").unwrap().parse().unwrap());
        assert_eq!(self.take(BOUNDARY.len()), BOUNDARY);
        (field(&head, "X-Timestamp").unwrap().parse().unwrap(), jpeg)
    }

    fn read_head(&mut self) -> String {
        let mut text = String::new();
        while !text.ends_with("\r\n\r\n") && self.body.read_line(&mut text).unwrap() > 0 {}
        text
    }
}

fn field<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().filter_map(|line| line.split_once(": ")).find(|(key, _)| *key == name).map(|(_, value)| value)
}
