//! Serves views to clients on the network: HTTP, the control page, RTSP, ONVIF, and the access rule that they share.

pub mod access;
pub mod addresses;
pub mod http;
mod listener;
pub mod onvif;
pub mod page;
pub mod rtsp;
mod thread;
