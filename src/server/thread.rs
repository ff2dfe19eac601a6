//! The thread on which one server runs all its tasks, whatever the pipeline and the other servers are doing.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::oneshot;

use super::access::Gate;
use crate::base::error::{Error, Result};

/// Work that touches files runs on this many threads, of which changes may use half.
pub const BLOCKING_THREADS: usize = 4;
/// At shutdown, open streams get this long to send their last picture.
const STOP_GRACE: Duration = Duration::from_millis(200);

/// A running server, which stops when this is dropped.
pub struct ServerThread {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl ServerThread {
    /// `spawn_tasks` is called at once inside the new runtime, where it can bind sockets and call `tokio::spawn`.
    pub fn start(protocol: &str, gate: Arc<Gate>, spawn_tasks: impl FnOnce() -> Result<()>) -> Result<Self> {
        let failure = |error| {
            Error::failed(format!("cannot start the {protocol} server: {error}; raise the limit on files or tasks"))
        };
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(BLOCKING_THREADS).build();
        let runtime = runtime.map_err(failure)?;
        {
            let _context = runtime.enter();
            spawn_tasks()?;
        }
        let (stop, stopped) = oneshot::channel();
        let work = move || {
            runtime.block_on(async {
                let _ = stopped.await;
                let _ = tokio::time::timeout(STOP_GRACE, streams_ended(&gate)).await;
            });
            runtime.shutdown_timeout(STOP_GRACE);
        };
        let thread = std::thread::Builder::new().name(protocol.to_lowercase()).spawn(work).map_err(failure)?;
        Ok(Self { running: Some((stop, thread)) })
    }
}

async fn streams_ended(gate: &Gate) {
    while gate.streams() > 0 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

impl Drop for ServerThread {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
