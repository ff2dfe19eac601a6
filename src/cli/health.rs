//! `warpline health` asks a running service for `/healthz`, so that a container's health check needs no HTTP client.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use super::stdout::print;
use crate::base::address::{HTTP_PORT, listen_address};
use crate::base::error::{Error, Result};
use crate::base::spec::unquoted;
use crate::diagnose::client;
use crate::server::http::HUNG;

const TIMEOUT: Duration = Duration::from_secs(4);

#[derive(clap::Args, Debug)]
pub struct HealthFlags {
    /// The service's HTTP address, as for `run` [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR", env = "WARPLINE_LISTEN")]
    listen: Option<String>,

    /// Pass even while the camera is down, unless the service has hung
    #[arg(long)]
    alive: bool,
}

pub fn run(flags: &HealthFlags) -> Result<()> {
    let written = flags.listen.as_deref().map(|text| unquoted(text.trim())).filter(|text| !text.is_empty());
    let mut address =
        listen_address(written.unwrap_or("localhost"), "http", HTTP_PORT).map_err(|error| error.about("listen"))?;
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { IpAddr::V4(Ipv4Addr::LOCALHOST) } else { Ipv6Addr::LOCALHOST.into() });
    }
    let (status, body) = client::fetch(address, "/healthz", None, TIMEOUT).map_err(|error| match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            Error::failed(format!("the service at {address} gave no answer in {} s", TIMEOUT.as_secs()))
        }
        _ => Error::failed(format!(
            "cannot ask {address}: {error}; start the service, or name its address with --listen"
        )),
    })?;
    let words = format!("{:.200}", body.trim().replace(char::is_control, " "));
    match status {
        200 => print(&format!("{words}\n")),
        503 if body == HUNG => Err(Error::failed(format!("{words}; restart the service"))),
        503 if flags.alive => print(&format!("alive, but {words}\n")),
        503 => Err(Error::failed(format!("{words}; the service's log gives the cause"))),
        _ => {
            Err(Error::failed(format!("{address} answers with status {status}; name warpline's address with --listen")))
        }
    }
}
