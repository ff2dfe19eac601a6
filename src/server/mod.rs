//! Serves views to clients on the network: HTTP, the control page, RTSP, and the access rule that every protocol shares.

pub mod access;
pub mod http;
mod listener;
pub mod page;
pub mod rtsp;
mod thread;
