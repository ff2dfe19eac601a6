//! ONVIF, by which recorders find the views, play them, steer them and hear of motion in them.
//!
//! `operations` lists what is offered. The HTTP server carries the requests, and checks them against the access rule.

mod call;
mod context;
mod device;
pub mod discovery;
mod endpoint;
mod events;
mod identity;
mod media;
mod operations;
mod ptz;
mod ptz_configuration;
mod security;
mod soap;
mod time;
mod xml;

pub use call::Call;
pub use context::{CallContext, subject_of};
pub use endpoint::Endpoint;
pub use events::Subscriptions;
pub use operations::Permission;
pub use security::ReplayGuard;
pub use soap::{CONTENT_TYPE, Fault, Service};
pub use time::now;
