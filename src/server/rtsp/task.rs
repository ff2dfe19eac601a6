//! A task that belongs to a value, and ends with it.

use tokio::task::JoinHandle;

pub struct OwnedTask(JoinHandle<()>);

impl OwnedTask {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl Drop for OwnedTask {
    fn drop(&mut self) {
        self.0.abort();
    }
}
