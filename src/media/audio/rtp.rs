//! Rebuilds sound packets from RTP: G.711 (RFC 3551), and AAC in its high-bitrate mode (RFC 3640).

use bytes::Bytes;

use super::format::{AudioFormat, AudioPacket, without_adts_header};
use crate::media::video::rtp::RtpPayload;

pub struct AudioDepacketizer {
    format: AudioFormat,
    /// The start of an AAC frame that is longer than one packet.
    partial: Vec<u8>,
}

impl AudioDepacketizer {
    pub fn new(format: AudioFormat) -> Self {
        Self { format, partial: Vec::new() }
    }

    /// Returns the sound that a packet completes, or `None` if the packet is damaged.
    pub fn push(&mut self, packet: RtpPayload) -> Option<Vec<AudioPacket>> {
        let mut next = AudioPacket { format: self.format, data: Bytes::new(), time: packet.time };
        if self.format.aac_config().is_none() {
            return Some(vec![AudioPacket { data: Bytes::copy_from_slice(packet.data), ..next }]);
        }
        let mut partial = std::mem::take(&mut self.partial);
        partial.truncate(if packet.follows_loss { 0 } else { usize::MAX });
        // The payload starts with the length of its headers in bits. Each header has a frame's size in its top 13 bits.
        let (header_bits, rest) = packet.data.split_first_chunk()?;
        let (headers, mut data) = rest.split_at_checked(usize::from(u16::from_be_bytes(*header_bits)) / 8)?;
        let mut packets = Vec::new();
        for header in headers.as_chunks().0 {
            let missing = usize::from(u16::from_be_bytes(*header) >> 3).checked_sub(partial.len())?;
            let Some((piece, rest)) = data.split_at_checked(missing) else {
                self.partial = (!packet.is_marked).then(|| [&partial, data].concat())?;
                break;
            };
            next.data = without_adts_header([&std::mem::take(&mut partial), piece].concat().into());
            packets.push(next.clone());
            (next.time, data) = (next.end(), rest);
        }
        Some(packets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::media::audio::AacConfig;

    #[test]
    fn aac_frames_may_share_a_packet_or_span_several() {
        let mut depacketizer = AudioDepacketizer::new(AacConfig::low_complexity(8000, 1).unwrap().format());
        let mut push = |is_marked, data| {
            let packets = depacketizer.push(RtpPayload { data, time: 1.0, is_marked, follows_loss: false })?;
            Some(packets.into_iter().map(|packet| (packet.data.to_vec(), packet.time)).collect::<Vec<_>>())
        };
        assert_eq!(
            push(true, b"\0\x20\0\x08\0\x10abc"),
            Some(vec![(b"a".to_vec(), 1.0), (b"bc".to_vec(), 1.0 + 0.128)])
        );
        assert_eq!(push(false, b"\0\x10\0\x18ab"), Some(vec![]));
        assert_eq!(push(true, b"\0\x10\0\x18c"), Some(vec![(b"abc".to_vec(), 1.0)]));
        assert_eq!(push(true, b"\0\x10\0\x18c"), None);
    }
}
