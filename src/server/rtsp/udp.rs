//! The pair of UDP sockets that carries one track, and the pacing of its packets.
//!
//! Each track has sockets of its own, so a client that cannot be reached fills nobody else's send buffer.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep_until};

use super::control::{Endpoints, LastHeard};
use super::stats::RtspStats;
use super::task::OwnedTask;
use crate::base::sync::lock;
use crate::media::h264::rtp::interleaved_packets;
use crate::server::access::SocketSlots;

/// The port beside a free one is nearly always free too, so a few attempts find a pair.
const BIND_ATTEMPTS: usize = 32;
/// Packets may always leave at this many bytes a second, which a 100 Mbit/s link and most Wi-Fi can take.
const MIN_PACE: f64 = 4e6;
/// A faster stream's packets leave at this multiple of its mean rate.
const PACE_OVER_MEAN: f64 = 4.0;
/// The mean rate follows about this many pictures.
const MEAN_PICTURES: f64 = 16.0;
/// A timer may be this late, and the packets after it then make up the time.
const TIMER_SLACK: Duration = Duration::from_millis(2);

pub struct UdpLink {
    /// This socket is connected, so that it learns when nobody listens on the client's port.
    rtp: UdpSocket,
    /// This one is not, because some clients send their reports from another port than the one they listen on.
    rtcp: Arc<UdpSocket>,
    client_rtcp: SocketAddr,
    pub server_ports: [u16; 2],
    pub last_report: Arc<LastHeard>,
    last_failure: Mutex<Option<Instant>>,
    _listener: OwnedTask,
    _slots: SocketSlots,
}

impl UdpLink {
    /// Opens sockets on the address that the client has connected to, for packets to these ports of its own address.
    pub fn open(Endpoints { local, peer }: Endpoints, client_ports: [u16; 2], slots: SocketSlots) -> io::Result<Self> {
        let ([rtp, rtcp], server_ports) = bind_pair(local)?;
        let [client_rtp, client_rtcp] = client_ports.map(|port| with_port(peer, port));
        rtp.connect(client_rtp)?;
        let register = |socket: std::net::UdpSocket| socket.set_nonblocking(true).and(UdpSocket::from_std(socket));
        let (rtp, rtcp, last_report) = (register(rtp)?, Arc::new(register(rtcp)?), Arc::new(LastHeard::now()));
        let _listener = OwnedTask::spawn(listen_for_reports(rtcp.clone(), peer, last_report.clone()));
        let last_failure = Mutex::default();
        Ok(Self { rtp, rtcp, client_rtcp, server_ports, last_report, last_failure, _listener, _slots: slots })
    }

    /// Sends each of the packets that are interleaved in `packets` as a datagram. Channel 0 is RTP.
    pub async fn send(&self, packets: &[u8], stats: &RtspStats) {
        for (channel, packet) in interleaved_packets(packets) {
            let sent = if channel == 0 {
                self.rtp.send(packet).await
            } else {
                self.rtcp.send_to(packet, self.client_rtcp).await
            };
            match sent {
                Ok(len) => _ = stats.sent_bytes.inc_by(len as u64),
                Err(_) => {
                    stats.unsent_packets.inc();
                    *lock(&self.last_failure) = Some(Instant::now());
                }
            }
        }
    }

    /// Sends RTCP if that needs no wait.
    pub fn try_send_report(&self, packets: &[u8]) {
        interleaved_packets(packets).for_each(|(_, packet)| _ = self.rtcp.try_send_to(packet, self.client_rtcp));
    }

    /// Returns whether the client's port has been found closed or unreachable since a time.
    pub fn has_failed_since(&self, time: Instant) -> bool {
        lock(&self.last_failure).is_some_and(|failure| failure >= time)
    }
}

async fn listen_for_reports(socket: Arc<UdpSocket>, client: SocketAddr, last_report: Arc<LastHeard>) {
    let mut packet = [0; 1500];
    loop {
        if socket.recv_from(&mut packet).await.is_ok_and(|(_, from)| from.ip() == client.ip()) {
            last_report.touch();
        }
    }
}

fn with_port(mut address: SocketAddr, port: u16) -> SocketAddr {
    address.set_port(port);
    address
}

/// Binds an even port for RTP, and the next one for RTCP.
fn bind_pair(local: SocketAddr) -> io::Result<([std::net::UdpSocket; 2], [u16; 2])> {
    for _ in 0..BIND_ATTEMPTS {
        let first = std::net::UdpSocket::bind(with_port(local, 0))?;
        let port = first.local_addr()?.port();
        if let Ok(second) = std::net::UdpSocket::bind(with_port(local, port ^ 1)) {
            return Ok((if port % 2 == 0 { [first, second] } else { [second, first] }, [port & !1, port | 1]));
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}

/// Spreads a stream's bursts over time. A keyframe that left at once would overflow a client's receive buffer, which
/// holds about a hundred packets.
pub struct PacketPacer {
    /// The stream's mean rate, in bytes a second.
    mean_rate: f64,
    next_send: Instant,
}

impl PacketPacer {
    pub fn new() -> Self {
        Self { mean_rate: 0.0, next_send: Instant::now() }
    }

    pub fn note_picture(&mut self, bytes: usize, fps: f64) {
        self.mean_rate += (bytes as f64 * fps - self.mean_rate) / MEAN_PICTURES;
    }

    /// Waits until the next burst of packets is due, and delays the following one by the time that `bytes` take to send.
    pub async fn wait(&mut self, bytes: usize) {
        if self.next_send > Instant::now() {
            sleep_until(self.next_send).await;
        }
        let earliest = Instant::now().checked_sub(TIMER_SLACK).unwrap_or(self.next_send);
        let seconds = bytes as f64 / (self.mean_rate * PACE_OVER_MEAN).max(MIN_PACE);
        self.next_send = self.next_send.max(earliest) + Duration::from_secs_f64(seconds);
    }
}
