//! The video or the sound of one session: its RTP numbering, and the way that its packets go.

use std::sync::{Arc, Mutex, MutexGuard};

use super::control::{ControlConnection, Outgoing};
use super::stats::RtspStats;
use super::udp::UdpLink;
use crate::base::sync::lock;
use crate::media::audio::AudioFormat;
use crate::media::h264::FrameMeta;
use crate::media::h264::rtp::Packetizer;

pub enum Link {
    Tcp { control: Arc<ControlConnection>, channels: [u8; 2] },
    Udp { sockets: UdpLink, client_ports: [u16; 2] },
}

pub struct Track {
    /// The URI by which the client has set the track up. It finds the track in `RTP-Info` by that.
    pub uri: String,
    pub link: Link,
    /// This is `None` for the video.
    pub sound: Option<AudioFormat>,
    packetizer: Mutex<Packetizer>,
}

impl Track {
    pub fn new(uri: String, link: Link, sound: Option<AudioFormat>) -> Self {
        let channels = if let Link::Tcp { channels, .. } = link { channels } else { [0, 1] };
        Self { uri, link, sound, packetizer: Mutex::new(Packetizer::new(channels, sound)) }
    }

    pub fn packetizer(&self) -> MutexGuard<'_, Packetizer> {
        lock(&self.packetizer)
    }

    pub fn udp(&self) -> Option<&UdpLink> {
        if let Link::Udp { sockets, .. } = &self.link { Some(sockets) } else { None }
    }

    /// Returns the channels that the track takes on a connection.
    pub fn channels_on(&self, connection: &Arc<ControlConnection>) -> Option<[u8; 2]> {
        match &self.link {
            Link::Tcp { control, channels } if Arc::ptr_eq(control, connection) => Some(*channels),
            _ => None,
        }
    }

    /// Returns the value of the `Transport` header that confirms the track.
    pub fn transport(&self) -> String {
        let ssrc = self.packetizer().ssrc();
        match &self.link {
            Link::Tcp { channels: [rtp, rtcp], .. } => {
                format!("RTP/AVP/TCP;unicast;interleaved={rtp}-{rtcp};ssrc={ssrc:08X}")
            }
            Link::Udp { sockets: UdpLink { server_ports: [from, rtcp_from], .. }, client_ports: [to, rtcp_to] } => {
                format!("RTP/AVP;unicast;client_port={to}-{rtcp_to};server_port={from}-{rtcp_from};ssrc={ssrc:08X}")
            }
        }
    }

    /// Sends the packets that `write` makes, and waits while the link has no room.
    pub async fn send(&self, stats: &RtspStats, write: impl FnOnce(&mut Packetizer, &mut Vec<u8>)) {
        let make = || {
            let mut packets = Vec::new();
            write(&mut self.packetizer(), &mut packets);
            packets
        };
        match &self.link {
            // The packets are numbered only once they have room, so that a PAUSE during the wait leaves no gap.
            Link::Tcp { control, .. } => match control.outbox.reserve().await {
                Ok(room) => room.send(Outgoing::Bytes(make())),
                // The connection has closed, and is about to end its sessions.
                Err(_) => std::future::pending().await,
            },
            Link::Udp { sockets, .. } => sockets.send(&make(), stats).await,
        }
    }

    /// Tells the client that the track has ended, if that needs no wait.
    pub fn say_goodbye(&self, last: &FrameMeta, name: &str) {
        let mut packets = Vec::new();
        self.packetizer().write_goodbye(last, name, &mut packets);
        match &self.link {
            Link::Tcp { control, .. } => _ = control.outbox.try_send(Outgoing::Bytes(packets)),
            Link::Udp { sockets, .. } => sockets.try_send_report(&packets),
        }
    }
}
