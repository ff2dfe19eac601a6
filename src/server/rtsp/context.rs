//! The state that every RTSP connection can see.

use std::sync::Arc;

use super::feed::Feeds;
use super::session::Sessions;
use super::stats::RtspStats;
use crate::server::access::Gate;

pub struct RtspContext {
    pub gate: Arc<Gate>,
    pub feeds: Feeds,
    pub sessions: Arc<Sessions>,
    pub stats: Arc<RtspStats>,
}

impl RtspContext {
    pub fn new(gate: Arc<Gate>, feeds: Feeds, stats: Arc<RtspStats>) -> Arc<Self> {
        let sessions = Sessions::new(feeds.pipeline.sound.clone(), stats.clone());
        Arc::new(Self { gate, feeds, sessions, stats })
    }
}
