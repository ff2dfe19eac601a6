//! Tracks open connections. It limits their number, and closes those that the access rule no longer allows.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::clients::GateState;
use super::digest::DigestAuthority;
use super::rule::{Credentials, Denial, Role};
use super::throttle::MAX_LOGIN_WAIT;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_CONNECTIONS;
use crate::base::sync::lock;
use crate::os::process::max_open_files;
use crate::settings::Access;

/// Clients must leave this many file descriptors for the camera, the driver and the outputs.
const SPARE_DESCRIPTORS: u64 = 256;

/// Admits connections and authorizes their requests.
pub struct Gate {
    pub digest: DigestAuthority,
    state: Mutex<GateState>,
    /// A slot is free again only once its socket is closed, so the descriptors stay within the limit.
    slots: Arc<Semaphore>,
    limit: usize,
    /// The slots that hold the UDP sockets of streams.
    reserved: AtomicUsize,
    rejected: AtomicU64,
}

impl Gate {
    /// Makes a gate that admits as many connections as the process has descriptors to spare, up to `MAX_CONNECTIONS`.
    pub fn new(access: Access) -> Arc<Self> {
        let descriptors = max_open_files().unwrap_or(u64::MAX);
        let room = descriptors.saturating_sub(SPARE_DESCRIPTORS).max(descriptors / 2);
        Self::with_limit(access, room.min(MAX_CONNECTIONS as u64) as usize)
    }

    pub(super) fn with_limit(access: Access, limit: usize) -> Arc<Self> {
        let (digest, state) = (DigestAuthority::new(), Mutex::new(GateState::new(access)));
        Arc::new(Self {
            digest,
            state,
            slots: Arc::new(Semaphore::new(limit)),
            limit,
            reserved: AtomicUsize::new(0),
            rejected: AtomicU64::new(0),
        })
    }

    /// Gives a new connection a slot. If none is free, it evicts another connection and waits for that to close.
    /// Returns `None` if every open connection has a token or a stream.
    pub async fn admit(self: &Arc<Self>, address: IpAddr) -> Option<Arc<Connection>> {
        let slot = match self.slots.clone().try_acquire_owned() {
            Ok(slot) => slot,
            Err(_) if self.evict_one() => self.slots.clone().acquire_owned().await.ok()?,
            Err(_) => return None,
        };
        let close = watch::Sender::new(false);
        let id = lock(&self.state).add(address, close.clone());
        Some(Arc::new(Connection { gate: self.clone(), id, address, close, _slot: slot }))
    }

    fn evict_one(&self) -> bool {
        let mut state = lock(&self.state);
        let has_evicted = state.next_to_evict().map(|id| state.close(id)).is_some();
        drop(state);
        if (self.rejected.fetch_add(1, Ordering::Relaxed) + 1).is_power_of_two() {
            let who = if has_evicted { "a client that has shown no token" } else { "a new client" };
            log::warn!("{who} is turned away: all {} connections are in use", self.limit);
        }
        has_evicted
    }

    /// Streams get only three quarters of the slots, so that a full server can still be steered and monitored.
    fn room_for_streams(&self, state: &GateState) -> usize {
        (self.limit * 3 / 4).saturating_sub(state.streams() + self.reserved.load(Ordering::Relaxed))
    }

    /// Puts a new rule into effect. Requests and streams that it would not have allowed lose their connections.
    /// Returns how many did.
    pub fn set_access(&self, access: Access) -> usize {
        lock(&self.state).set_access(access)
    }

    pub fn connections(&self) -> usize {
        (self.limit - self.slots.available_permits()).saturating_sub(self.reserved.load(Ordering::Relaxed))
    }

    pub fn streams(&self) -> usize {
        lock(&self.state).streams()
    }

    /// Returns the number of wrong tokens and passwords so far, without the repeats.
    pub fn failed_logins(&self) -> u64 {
        lock(&self.state).throttle.failure_count
    }

    /// Returns the number of connections and streams that have been refused or closed because the limit was reached.
    pub fn rejected_count(&self) -> u64 {
        self.rejected.load(Ordering::Relaxed)
    }
}

/// An admitted connection. It holds a slot until the server drops it with the socket.
pub struct Connection {
    gate: Arc<Gate>,
    id: u64,
    address: IpAddr,
    close: watch::Sender<bool>,
    _slot: OwnedSemaphorePermit,
}

impl Connection {
    /// Completes when the server must close the socket, whatever it is sending.
    pub async fn must_close(&self) {
        let _ = self.close.subscribe().wait_for(|must_close| *must_close).await;
    }

    /// Checks one request against the access rule. The server keeps the grant for as long as it answers or streams.
    /// If the client's address has failed too many logins, the check waits for its turn.
    pub async fn authorize(self: &Arc<Self>, credentials: Credentials, needed: Role) -> Result<Grant, Denial> {
        let check = |state: &mut GateState, credentials| {
            let (role, id) = state.open_request(self.id, self.address, credentials, needed)?;
            Ok(Grant { role, connection: self.clone(), id })
        };
        let queue = {
            let mut state = lock(&self.gate.state);
            match state.login_queue(self.id, self.address, &credentials) {
                Some(queue) => queue,
                None => return check(&mut state, credentials),
            }
        };
        let check_in_turn = async {
            let _first_in_line = queue.lock().await;
            loop {
                let delay = {
                    let mut state = lock(&self.gate.state);
                    match state.throttle.delay(self.address) {
                        Duration::ZERO => return check(&mut state, credentials),
                        delay => delay,
                    }
                };
                sleep(delay).await;
            }
        };
        timeout(MAX_LOGIN_WAIT, check_in_turn).await.unwrap_or(Err(Denial::TooManyFailures))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.gate.state).clients.remove(&self.id);
    }
}

/// The permission for one request or stream.
pub struct Grant {
    pub role: Role,
    pub connection: Arc<Connection>,
    id: u64,
}

impl Grant {
    /// Counts this request as a stream, if there is room for one.
    pub fn start_stream(&self) -> Result<()> {
        let gate = &self.connection.gate;
        let mut state = lock(&gate.state);
        if gate.room_for_streams(&state) == 0 {
            gate.rejected.fetch_add(1, Ordering::Relaxed);
            return Err(Error::failed(format!("all {} streams are in use; try again later", state.streams())));
        }
        let requests = state.clients.get_mut(&self.connection.id).into_iter().flat_map(|client| &mut client.requests);
        requests.filter(|open| open.id == self.id).for_each(|open| open.is_stream = true);
        Ok(())
    }

    /// Takes a slot for each further socket that a stream needs, if there is room for them.
    pub fn reserve_sockets(&self, count: usize) -> Option<SocketSlots> {
        let gate = self.connection.gate.clone();
        let has_room = gate.room_for_streams(&lock(&gate.state)) >= count;
        let slots = gate.slots.clone().try_acquire_many_owned(count as u32).ok().filter(|_| has_room)?;
        gate.reserved.fetch_add(count, Ordering::Relaxed);
        Some(SocketSlots { gate, slots })
    }
}

/// The slots of a stream's further sockets, which are free again when this is dropped.
pub struct SocketSlots {
    gate: Arc<Gate>,
    slots: OwnedSemaphorePermit,
}

impl Drop for SocketSlots {
    fn drop(&mut self) {
        self.gate.reserved.fetch_sub(self.slots.num_permits(), Ordering::Relaxed);
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        if let Some(client) = lock(&self.connection.gate.state).clients.get_mut(&self.connection.id) {
            client.requests.retain(|open| open.id != self.id);
        }
    }
}
