//! Writes the URLs by which one client reaches this service. They depend on how it has come, since a board may have
//! several networks and names.

use std::net::{IpAddr, SocketAddr};

use hyper::http::uri::Authority;

use crate::base::error::{Error, Result};
use crate::pipeline::Subject;

#[derive(Clone, Debug)]
pub struct Addresses {
    /// Our own end of the client's connection.
    pub local: SocketAddr,
    /// The RTSP server's address, once its port is open.
    pub rtsp_server: Option<SocketAddr>,
    /// The name or the address by which the client knows this machine.
    host: String,
    port: Option<u16>,
}

impl Addresses {
    /// `host_header` tells the name and the port that the client has used, which differ from `local` behind a router.
    pub fn new(host_header: Option<&str>, local: SocketAddr, rtsp_server: Option<SocketAddr>) -> Self {
        let local = SocketAddr::new(local.ip().to_canonical(), local.port());
        let is_plain = |text: &&str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte));
        let named = host_header.filter(is_plain).and_then(|text| text.parse::<Authority>().ok());
        let own = in_url(local.ip());
        let (host, port) = match named.filter(|named| !named.host().is_empty()) {
            // Some clients leave the port out although it is not 80.
            Some(named) if named.host() != own || named.port().is_some() => (named.host().to_owned(), named.port_u16()),
            _ => (own, Some(local.port())),
        };
        Self { local, rtsp_server, host, port }
    }

    pub fn http(&self, path: &str) -> String {
        format!("http://{}{}{path}", self.host, self.port.map(|port| format!(":{port}")).unwrap_or_default())
    }

    /// Returns whether a server listens on the IP address that the client has come to.
    pub fn is_reached_at(&self, server: SocketAddr) -> bool {
        server.ip().is_unspecified() || server.ip().to_canonical() == self.local.ip()
    }

    /// Returns a URL on another port of this process, or `None` if the client cannot reach that.
    pub fn elsewhere(&self, scheme: &str, server: SocketAddr, path: &str) -> Option<String> {
        let host = match server.ip().to_canonical() {
            _ if self.is_reached_at(server) => self.host.clone(),
            ip if ip.is_loopback() && !self.local.ip().is_loopback() => return None,
            ip => in_url(ip),
        };
        Some(format!("{scheme}://{host}:{}{path}", server.port()))
    }

    pub fn rtsp(&self, subject: &Subject) -> Result<String> {
        let remedy = "set rtsp_listen = \"0.0.0.0:8554\" or another free port, and restart";
        let server =
            self.rtsp_server.ok_or_else(|| Error::failed(format!("RTSP is off, or its port is busy; {remedy}")))?;
        let url = self.elsewhere("rtsp", server, &format!("/{subject}"));
        url.ok_or_else(|| Error::failed(format!("RTSP is served only on {server}; {remedy}")))
    }
}

fn in_url(address: IpAddr) -> String {
    if address.is_ipv6() { format!("[{address}]") } else { address.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_lead_back_the_way_that_the_client_came() {
        for (host, local, rtsp, wanted) in [
            (Some("cam.local:80"), "10.0.0.2:8080", "0.0.0.0:554", "http://cam.local:80/ rtsp://cam.local:554/a/sub"),
            (Some("proxy"), "127.0.0.1:8080", "10.0.0.2:554", "http://proxy/ rtsp://10.0.0.2:554/a/sub"),
            (Some("10.0.0.2"), "[::ffff:10.0.0.2]:81", "[::]:554", "http://10.0.0.2:81/ rtsp://10.0.0.2:554/a/sub"),
            (Some("a@b/<c>"), "[fd00::1]:81", "[fd00::1]:554", "http://[fd00::1]:81/ rtsp://[fd00::1]:554/a/sub"),
            (None, "10.0.0.2:81", "127.0.0.1:554", "http://10.0.0.2:81/ "),
        ] {
            let addresses = Addresses::new(host, local.parse().unwrap(), rtsp.parse().ok());
            let stream = addresses.rtsp(&Subject::Sub("a".to_owned())).unwrap_or_default();
            assert_eq!(format!("{} {stream}", addresses.http("/")), wanted);
        }
    }
}
