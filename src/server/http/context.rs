//! The state that every request handler can see.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use hyper::header::HOST;
use hyper::http::request::Parts;
use tokio::sync::Semaphore;

use super::send_budget::SendBudget;
use super::socket::ClientSocket;
use super::traffic::Traffic;
use crate::output::{DiskHealth, Publication};
use crate::pipeline::{Encoders, SharedState};
use crate::server::access::{Connection, Gate};
use crate::server::addresses::Addresses;
use crate::server::onvif::{Endpoint, ReplayGuard, Subscriptions};
use crate::server::rtsp::RtspStats;
use crate::settings::steering::Steering;

/// The parts of the running service that the server shows and steers.
pub struct ServedState {
    pub pipeline: Arc<SharedState>,
    pub encoders: Arc<Encoders>,
    pub publications: Vec<Arc<Publication>>,
    pub disks: Vec<Arc<DiskHealth>>,
    pub steering: Arc<Steering>,
    /// The backend's name, and its description of the hardware.
    pub backend: &'static str,
    pub hardware: String,
    /// Each endpoint has a port on which the server listens.
    pub endpoints: Vec<Arc<Endpoint>>,
    /// The RTSP server's address, once it has its port.
    pub rtsp_address: Arc<OnceLock<SocketAddr>>,
    pub rtsp_stats: Arc<RtspStats>,
}

pub struct ServerContext {
    pub served: ServedState,
    pub gate: Arc<Gate>,
    pub traffic: Arc<Traffic>,
    pub send_budget: Arc<SendBudget>,
    /// A change may wait for the disk on a blocking thread. It needs one of these permits, so that changes never take
    /// all of those threads from the requests that only read.
    pub change_permits: Semaphore,
    pub replays: ReplayGuard,
    pub subscriptions: Subscriptions,
}

/// The connection that a request came on.
#[derive(Clone)]
pub struct HttpClient {
    /// The access rule's record of the connection.
    pub connection: Arc<Connection>,
    pub socket: Arc<ClientSocket>,
    pub endpoint: Arc<Endpoint>,
    /// Our own end of the connection.
    pub local: SocketAddr,
}

impl HttpClient {
    pub fn addresses(&self, server: &ServerContext, head: &Parts) -> Addresses {
        let host = head.headers.get(HOST).and_then(|host| host.to_str().ok());
        Addresses::new(host, self.local, server.served.rtsp_address.get().copied())
    }
}
