//! Decides who may connect, watch and steer. Every server asks the one `Gate`, so all protocols share one rule.

mod authorization;
mod clients;
mod digest;
mod gate;
mod random;
mod rule;
#[cfg(test)]
mod tests;
mod throttle;

pub use digest::{DigestScope, REALM};
pub use gate::{Connection, Gate, Grant, SocketSlots};
pub use random::secret_bytes;
pub use rule::{Credentials, Denial, Role};
