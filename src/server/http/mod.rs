//! The HTTP server. One thread serves every client, whatever the pipeline is doing. `routes` lists what it serves.

mod access;
mod api;
mod body;
mod chunk;
mod context;
mod listener;
mod metrics;
mod onvif;
mod pictures;
mod query;
mod reply;
mod routes;
mod send_budget;
mod socket;
mod status;
mod traffic;
mod video;

use std::sync::Arc;
use std::time::Duration;

pub use context::ServedState;
pub use status::HUNG;
use tokio::sync::Semaphore;

use self::context::ServerContext;
use self::traffic::Traffic;
use crate::base::error::Result;
use crate::server::access::Gate;
use crate::server::onvif::discovery;
use crate::server::thread::{BLOCKING_THREADS, ServerThread};

/// Expired subscriptions to events are removed this often, which ends the measuring that they asked for.
const SWEEP_INTERVAL: Duration = Duration::from_secs(2);

/// Starts the server on every endpoint. An address that is in use, or not there yet, is tried again in the background.
pub fn start(gate: Arc<Gate>, served: ServedState) -> Result<ServerThread> {
    let (traffic, (send_budget, replays, subscriptions)) = (Arc::new(Traffic::new()), Default::default());
    let (change_permits, mut endpoints) = (Semaphore::new(BLOCKING_THREADS / 2), served.endpoints.clone());
    let server = Arc::new(ServerContext {
        served,
        gate: gate.clone(),
        traffic,
        send_budget,
        change_permits,
        replays,
        subscriptions,
    });
    ServerThread::start("HTTP", gate, || {
        endpoints.iter().try_for_each(|endpoint| listener::listen(endpoint.clone(), server.clone()))?;
        endpoints.retain(|endpoint| endpoint.is_discoverable);
        if !endpoints.is_empty() {
            tokio::spawn(discovery::serve(endpoints));
        }
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(SWEEP_INTERVAL).await;
                server.subscriptions.remove_expired();
            }
        });
        Ok(())
    })
}
