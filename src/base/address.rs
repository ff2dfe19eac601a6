//! Parses the addresses that servers listen on.

use std::net::{Ipv4Addr, SocketAddr};

use super::error::{Error, Result};
use super::spec::integer;

pub const HTTP_PORT: u16 = 8080;
pub const RTSP_PORT: u16 = 8554;

/// Parses an IP address and a port, of which either may be left out. A port alone means loopback, and `:PORT` means
/// every interface. The address may be pasted as a URL with this `scheme`.
pub fn listen_address(written: &str, scheme: &str, default_port: u16) -> Result<SocketAddr> {
    let text = written.trim().to_lowercase().replacen("localhost", "127.0.0.1", 1);
    let text = text.trim_start_matches(&format!("{scheme}://")).trim_end_matches('/');
    let port_alone = || Some(SocketAddr::new(Ipv4Addr::LOCALHOST.into(), integer(text, 0..=65535).ok()? as u16));
    let everywhere = || Some(SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), text.strip_prefix(':')?.parse().ok()?));
    let host_alone = || Some(SocketAddr::new(text.trim_matches(['[', ']']).parse().ok()?, default_port));
    text.parse().ok().or_else(port_alone).or_else(everywhere).or_else(host_alone).ok_or_else(|| {
        Error::invalid(format!(
            "`{written:.200}` is not an IP address and a port up to 65535; write 127.0.0.1:{default_port}, \
             0.0.0.0:{default_port} or [::]:{default_port}"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_write_them() {
        let address = |text| listen_address(text, "http", HTTP_PORT);
        for (text, meant) in [
            ("9000", "127.0.0.1:9000"),
            (":9000", "0.0.0.0:9000"),
            (" http://LocalHost:81/ ", "127.0.0.1:81"),
            ("0.0.0.0", "0.0.0.0:8080"),
            ("[::]:1", "[::]:1"),
            ("::1", "[::1]:8080"),
        ] {
            assert_eq!(address(text).unwrap().to_string(), meant);
        }
        assert!(["", "65536", "camera:80", "1.2.3:80", "rtsp://1.2.3.4"].iter().all(|text| address(text).is_err()));
        assert_eq!(listen_address("RTSP://0.0.0.0/", "rtsp", RTSP_PORT).unwrap().to_string(), "0.0.0.0:8554");
    }
}
