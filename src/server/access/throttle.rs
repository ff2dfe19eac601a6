//! Counts failed logins for each client address, and says how long its next login must wait.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::rule::Secret;

/// An address may fail this many logins at once.
pub const FREE_FAILURES: u32 = 10;
/// One failure is forgiven in this time, so it is also the time between an address's further guesses.
const FAILURE_COST: Duration = Duration::from_secs(1);
/// A login that has waited this long for its turn is refused.
pub const MAX_LOGIN_WAIT: Duration = Duration::from_secs(5);
pub(super) const MAX_ADDRESSES: usize = 4096;
/// This many wrong tokens are remembered for each address.
const MAX_WRONG_TOKENS: usize = 8;
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// The logins of one address wait for this lock, which serves them in the order of their arrival.
pub type LoginQueue = Arc<tokio::sync::Mutex<()>>;

struct Failures {
    /// The time at which every failure so far will have been forgiven.
    forgiven_at: Instant,
    /// The hashes of the latest wrong tokens. A client that repeats an outdated token is not guessing.
    wrong_tokens: VecDeque<u64>,
    queue: LoginQueue,
}

#[derive(Default)]
pub struct Throttle {
    addresses: HashMap<IpAddr, Failures>,
    hasher: RandomState,
    last_warning: Option<Instant>,
    /// The number of failures that have been counted, from all addresses.
    pub failure_count: u64,
}

impl Throttle {
    /// Returns how long it is until the address may try another password.
    pub fn delay(&self, address: IpAddr) -> Duration {
        let Some(failures) = self.addresses.get(&network(address)) else { return Duration::ZERO };
        failures.forgiven_at.duration_since(Instant::now()).saturating_sub(FAILURE_COST * (FREE_FAILURES - 1))
    }

    /// Returns the queue that a login must join, or `None` if it may be checked at once.
    pub fn queue(&self, address: IpAddr) -> Option<LoginQueue> {
        let queue = &self.addresses.get(&network(address))?.queue;
        (Arc::strong_count(queue) > 1 || !self.delay(address).is_zero()).then(|| queue.clone())
    }

    pub fn is_known_wrong(&self, address: IpAddr, secret: Secret) -> bool {
        let (Secret::Token(token), Some(failures)) = (secret, self.addresses.get(&network(address))) else {
            return false;
        };
        failures.wrong_tokens.contains(&self.hasher.hash_one(token))
    }

    /// Counts a wrong token or proof, unless it is a repeat. Returns whether it was counted.
    pub fn count_failure(&mut self, address: IpAddr, secret: Secret) -> bool {
        if self.is_known_wrong(address, secret) {
            return false;
        }
        let (network, now) = (network(address), Instant::now());
        if self.addresses.len() >= MAX_ADDRESSES && !self.addresses.contains_key(&network) {
            let most_forgiven = self.addresses.iter().min_by_key(|(_, failures)| failures.forgiven_at);
            most_forgiven.map(|(network, _)| *network).and_then(|network| self.addresses.remove(&network));
        }
        let new = || Failures { forgiven_at: now, wrong_tokens: VecDeque::new(), queue: LoginQueue::default() };
        let failures = self.addresses.entry(network).or_insert_with(new);
        failures.forgiven_at = failures.forgiven_at.max(now) + FAILURE_COST;
        if let Secret::Token(token) = secret {
            failures.wrong_tokens.truncate(MAX_WRONG_TOKENS - 1);
            failures.wrong_tokens.push_front(self.hasher.hash_one(token));
        }
        self.failure_count += 1;
        if !self.delay(address).is_zero() && self.last_warning.is_none_or(|at| now - at >= WARNING_INTERVAL) {
            self.last_warning = Some(now);
            log::warn!(
                "logins from {} keep failing, so they are slowed to one a second ({} failures from all addresses so \
                 far); correct that client's password, or block it",
                address.to_canonical(),
                self.failure_count
            );
        }
        true
    }

    /// Forgets which tokens were wrong, because new settings may have made one right.
    pub fn forget_wrong_tokens(&mut self) {
        self.addresses.values_mut().for_each(|failures| failures.wrong_tokens.clear());
    }
}

/// An IPv6 host can take any address of its /64, so all of those count as one.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
