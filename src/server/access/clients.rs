//! What the gate knows of its open connections: what each has shown, what it may do, and which must give way.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;

use tokio::sync::watch;

use super::rule::{Credentials, Denial, Role, check_access, check_origin};
use super::throttle::{LoginQueue, Throttle};
use crate::settings::Access;

/// Idle connections are evicted first only while there are more than this. Otherwise a new client, which is idle
/// until its request arrives, would always be the one to go.
const MIN_IDLE_KEPT: usize = 16;

/// A request that is being answered, or a stream that runs.
pub struct OpenRequest {
    pub id: u64,
    credentials: Credentials,
    needed: Role,
    pub is_stream: bool,
}

/// What the gate knows about one open connection.
pub struct Client {
    address: IpAddr,
    /// The id of its latest request, or else its own. Ids only count up, so the lowest marks the client that has been
    /// idle longest.
    last_active: u64,
    /// The credentials of its last allowed request, if they hold a token that is still valid.
    valid_credentials: Option<Credentials>,
    pub requests: Vec<OpenRequest>,
    /// This tells the server to close the socket.
    close: watch::Sender<bool>,
}

impl Client {
    fn streams(&self) -> usize {
        self.requests.iter().filter(|open| open.is_stream).count()
    }
}

pub struct GateState {
    access: Access,
    pub clients: HashMap<u64, Client>,
    pub throttle: Throttle,
    next_id: u64,
}

impl GateState {
    pub fn new(access: Access) -> Self {
        Self { access, clients: HashMap::new(), throttle: Throttle::default(), next_id: 0 }
    }

    /// Lists a new connection, and returns its id.
    pub fn add(&mut self, address: IpAddr, close: watch::Sender<bool>) -> u64 {
        let id = self.new_id();
        self.clients
            .insert(id, Client { address, last_active: id, valid_credentials: None, requests: Vec::new(), close });
        id
    }

    fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    pub fn streams(&self) -> usize {
        self.clients.values().map(Client::streams).sum()
    }

    /// Picks the connection to evict for a new one, among those that have shown no token and carry no stream. The
    /// address with the most of those loses its longest idle one, so one host's flood displaces only its own
    /// connections.
    pub fn next_to_evict(&self) -> Option<u64> {
        let mut candidates: Vec<_> = self
            .clients
            .iter()
            .filter(|(_, client)| client.valid_credentials.is_none() && client.streams() == 0)
            .collect();
        if candidates.iter().filter(|(_, client)| client.requests.is_empty()).count() > MIN_IDLE_KEPT {
            candidates.retain(|(_, client)| client.requests.is_empty());
        }
        let mut counts = HashMap::<IpAddr, usize>::new();
        candidates.iter().for_each(|(_, client)| *counts.entry(client.address).or_default() += 1);
        let rank = |client: &Client| (Reverse(counts.get(&client.address).copied()), client.last_active);
        candidates.into_iter().min_by_key(|(_, client)| rank(client)).map(|(id, _)| *id)
    }

    pub fn close(&mut self, id: u64) {
        self.clients.remove(&id).into_iter().for_each(|client| _ = client.close.send_replace(true));
    }

    pub fn set_access(&mut self, access: Access) -> usize {
        let mut revoked = Vec::new();
        for (id, client) in &mut self.clients {
            client
                .valid_credentials
                .take_if(|shown| access.token.is_none() || check_access(&access, shown, Role::Watch).is_err());
            if client.requests.iter().any(|open| check_access(&access, &open.credentials, open.needed).is_err()) {
                revoked.push(*id);
            }
        }
        self.access = access;
        self.throttle.forget_wrong_tokens();
        revoked.iter().for_each(|id| self.close(*id));
        revoked.len()
    }

    /// Returns the queue that a request must join before it is checked. A request whose outcome its client already
    /// knows is no guess, and never waits.
    pub fn login_queue(&self, connection: u64, address: IpAddr, credentials: &Credentials) -> Option<LoginQueue> {
        let queue = self.throttle.queue(address).filter(|_| self.tests_secrets(credentials))?;
        let guess = credentials.secrets().find(|secret| !self.throttle.is_known_wrong(address, *secret))?;
        let shown = self.clients.get(&connection).and_then(|client| client.valid_credentials.as_ref());
        let known_role = shown.and_then(|shown| check_access(&self.access, shown, Role::Watch).ok());
        known_role.is_none_or(|role| !guess.is_token_of(role, &self.access)).then_some(queue)
    }

    /// Checks a request and counts its failures, in one step so that parallel guesses gain nothing. Returns the role,
    /// and an id by which the request is closed later.
    pub fn open_request(
        &mut self,
        connection: u64,
        address: IpAddr,
        credentials: Credentials,
        needed: Role,
    ) -> Result<(Role, u64), Denial> {
        if self.tests_secrets(&credentials) {
            // Wrong tokens count even before a valid one, or the watching token would hide guesses at the other.
            for wrong in credentials.secrets().take_while(|secret| secret.role(&self.access).is_none()) {
                if self.throttle.count_failure(address, wrong) {
                    self.clients.entry(connection).and_modify(|client| client.valid_credentials = None);
                }
            }
        }
        let (role, id) = (check_access(&self.access, &credentials, needed)?, self.new_id());
        // A connection that is no longer listed is about to be closed.
        if let Some(client) = self.clients.get_mut(&connection) {
            (client.last_active, client.valid_credentials) =
                (id, self.access.token.is_some().then(|| credentials.clone()));
            client.requests.push(OpenRequest { id, credentials, needed, is_stream: false });
        }
        Ok((role, id))
    }

    /// Returns whether the rule's answer to a request depends on its tokens and proofs.
    fn tests_secrets(&self, credentials: &Credentials) -> bool {
        self.access.token.is_some() && check_origin(&self.access, credentials).is_ok()
    }
}
