//! A client's RTSP connection, as its sessions see it.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use crate::base::sync::lock;

/// This many writes wait for the socket. Later pictures wait in their subscription, where they can be skipped.
const MAX_QUEUED_WRITES: usize = 2;

/// The two ends of a connection. UDP goes between the same two hosts, and nowhere else.
#[derive(Clone, Copy)]
pub struct Endpoints {
    pub local: SocketAddr,
    pub peer: SocketAddr,
}

impl Endpoints {
    /// An IPv4 client of an IPv6 socket gets its plain address back.
    pub fn new(mut local: SocketAddr, mut peer: SocketAddr) -> Self {
        local.set_ip(local.ip().to_canonical());
        peer.set_ip(peer.ip().to_canonical());
        Self { local, peer }
    }
}

/// The time of a client's latest sign of life.
pub struct LastHeard(Mutex<Instant>);

impl LastHeard {
    pub fn now() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    pub fn touch(&self) {
        *lock(&self.0) = Instant::now();
    }

    pub fn get(&self) -> Instant {
        *lock(&self.0)
    }
}

pub enum Outgoing {
    /// A whole response, or whole interleaved packets.
    Bytes(Vec<u8>),
    Close,
}

pub struct ControlConnection {
    /// This is `None` if the connection has no addresses, and so cannot be used to set up UDP.
    pub endpoints: Option<Endpoints>,
    pub outbox: mpsc::Sender<Outgoing>,
    /// The time of the latest message that named no session. Such a message keeps all of the connection's alive.
    pub last_heard: LastHeard,
    /// This tells the connection to close once it has sent what is queued.
    pub hang_up: Notify,
}

impl ControlConnection {
    pub fn new(endpoints: Option<Endpoints>) -> (Arc<Self>, mpsc::Receiver<Outgoing>) {
        let (outbox, queued) = mpsc::channel(MAX_QUEUED_WRITES);
        (Arc::new(Self { endpoints, outbox, last_heard: LastHeard::now(), hang_up: Notify::new() }), queued)
    }

    pub fn is_closed(&self) -> bool {
        self.outbox.is_closed()
    }

    pub fn has_same_host(&self, other: &Self) -> bool {
        self.endpoints.map(|ends| ends.peer.ip()) == other.endpoints.map(|ends| ends.peer.ip())
    }
}
