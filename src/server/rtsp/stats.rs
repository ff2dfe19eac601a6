//! Counts of what RTSP clients have asked for, and what became of them.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;

#[derive(Default)]
pub struct RtspStats {
    pub sessions: Gauge,
    /// The sessions that are playing.
    pub readers: Gauge,
    pub requests: Counter,
    pub denied: Counter,
    pub stalled: Counter,
    pub timeouts: Counter,
    pub sent_bytes: Counter,
    pub sent_pictures: Counter,
    pub lost_pictures: Counter,
    /// The UDP packets that the operating system would not send.
    pub unsent_packets: Counter,
}
