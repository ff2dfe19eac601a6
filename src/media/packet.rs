//! A compressed picture on its way from a source to a decoder, in memory that the source uses again.

use std::ops::Deref;

use crossbeam_channel::{Receiver, Sender};

use super::frame::{ColourOverride, Timestamp};

/// A pipeline never has this many packets in flight.
const MAX_SPARE_BUFFERS: usize = 16;

/// The bytes of one compressed picture, with what its source knows about it.
pub struct Packet {
    bytes: Vec<u8>,
    /// The bytes return to their pool through this channel when the packet is dropped.
    pool: Option<Sender<Vec<u8>>>,
    /// The user's correction of the colour that the picture itself states.
    pub colour: ColourOverride,
    /// When the picture was captured, if its source knows better than the time of its arrival.
    pub captured: Option<Timestamp>,
    /// The picture's time in seconds on its source's own clock, if the source has one.
    pub time: Option<f64>,
}

impl From<Vec<u8>> for Packet {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, pool: None, colour: ColourOverride::default(), captured: None, time: None }
    }
}

impl Deref for Packet {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Packet {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            let _ = pool.try_send(std::mem::take(&mut self.bytes));
        }
    }
}

/// Makes packets in the memory of earlier ones that have been dropped.
pub struct PacketPool {
    sender: Sender<Vec<u8>>,
    returned: Receiver<Vec<u8>>,
}

impl PacketPool {
    pub fn new() -> Self {
        let (sender, returned) = crossbeam_channel::bounded(MAX_SPARE_BUFFERS);
        Self { sender, returned }
    }

    pub fn copy(&self, data: &[u8]) -> Packet {
        let mut packet = Packet::from(self.returned.try_recv().unwrap_or_default());
        data.clone_into(&mut packet.bytes);
        packet.pool = Some(self.sender.clone());
        packet
    }

    /// Takes the first `len` bytes out of `data`, and copies only the rest.
    pub fn take_front(&self, data: &mut Vec<u8>, len: usize) -> Packet {
        let mut packet = self.copy(&data[len..]);
        std::mem::swap(&mut packet.bytes, data);
        packet.bytes.truncate(len);
        packet
    }
}
