//! The HTTP server. One thread serves every client, whatever the pipeline is doing. `routes` lists what it serves.

mod access;
mod api;
mod chunk;
mod context;
mod listener;
mod metrics;
mod pictures;
mod query;
mod reply;
mod routes;
mod send_budget;
mod socket;
mod status;
mod traffic;
mod video;

use std::net::SocketAddr;
use std::sync::Arc;

pub use context::ServedState;
use tokio::sync::Semaphore;

use self::context::ServerContext;
use self::traffic::Traffic;
use crate::base::error::Result;
use crate::server::access::Gate;
use crate::server::thread::{BLOCKING_THREADS, ServerThread};

/// Starts the server. An address that is in use, or not there yet, is tried again in the background.
pub fn start(address: SocketAddr, gate: Arc<Gate>, served: ServedState) -> Result<ServerThread> {
    let (traffic, send_budget) = (Arc::new(Traffic::new()), Arc::default());
    let change_permits = Semaphore::new(BLOCKING_THREADS / 2);
    let server = Arc::new(ServerContext { served, gate: gate.clone(), traffic, send_budget, change_permits });
    ServerThread::start("HTTP", gate, || listener::listen(address, server))
}
