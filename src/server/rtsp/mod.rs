//! The RTSP server (RFC 2326), which plays each view and sub-stream over TCP or unicast UDP.
//!
//! `connection` reads requests, and `methods` answers them. SETUP makes a `session` with a `track` for the video and one
//! for the sound, and PLAY gives it a `player`. The server has a thread of its own, so its packets never delay HTTP.

mod connection;
mod context;
mod control;
mod feed;
mod login;
mod methods;
#[cfg(any(test, fuzzing))]
pub mod mock;
mod player;
mod reports;
mod request;
mod response;
mod session;
mod stats;
mod task;
#[cfg(test)]
mod tests;
mod track;
mod transport;
mod udp;
mod uri;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use feed::Feeds;
use socket2::SockRef;
pub use stats::RtspStats;
use tokio::net::TcpStream;

use self::connection::Ending;
use self::context::RtspContext;
use self::control::Endpoints;
use super::access::{Connection, Gate};
use super::listener::Listener;
use super::thread::ServerThread;
use crate::base::error::Result;
use crate::os;

/// The kernel would otherwise queue megabytes for a slow reader, who would then watch the past.
const MAX_UNSENT_BYTES: u32 = 64 << 10;
const TOO_MANY_CONNECTIONS: &[u8] = b"RTSP/1.0 503 Service Unavailable\r\nCSeq: 1\r\nRetry-After: 5\r\n\r\n";

/// Starts the server, and sets `bound` once it has its port. An address that is in use is tried again in the background.
pub fn start(
    address: SocketAddr,
    bound: Arc<OnceLock<SocketAddr>>,
    gate: Arc<Gate>,
    feeds: Feeds,
    stats: Arc<RtspStats>,
) -> Result<ServerThread> {
    let server = RtspContext::new(gate.clone(), feeds, stats);
    let listener = Listener { address, setting: "--rtsp-listen", gate: gate.clone(), refusal: TOO_MANY_CONNECTIONS };
    let announce = move |address| log::info!("serving on rtsp://{}/", bound.get_or_init(|| address));
    let serve = move |stream, connection| _ = tokio::spawn(serve_socket(server.clone(), stream, connection));
    ServerThread::start("RTSP", gate, || listener.spawn(announce, serve).map(drop))
}

async fn serve_socket(server: Arc<RtspContext>, mut stream: TcpStream, connection: Arc<Connection>) {
    let _ = stream.set_nodelay(true);
    os::tcp::limit_unsent_bytes(&SockRef::from(&stream), MAX_UNSENT_BYTES);
    let endpoints = stream.local_addr().and_then(|local| Ok(Endpoints::new(local, stream.peer_addr()?))).ok();
    if connection::serve(&server, &mut stream, connection, endpoints).await == Ending::Aborted {
        // With no linger, closing resets the connection, which frees what the kernel still holds for it.
        let _ = SockRef::from(&stream).set_linger(Some(Duration::ZERO));
    }
}
