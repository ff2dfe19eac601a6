//! Rebuilds pictures from the RTP payloads of H.264 (RFC 6184) and H.265 (RFC 7798).
//!
//! `retina` has depacketizers too, but they end the session at a damaged packet, and cannot correct a wrong codec name.

use super::assembler::PictureAssembler;
use super::nal::{NalKind, VideoCodec, nal_units};
use crate::base::error::Error;
use crate::base::limits::MAX_VIDEO_PACKET_BYTES;

/// One RTP packet, after its header has been read.
#[derive(Clone, Copy)]
pub struct RtpPayload<'a> {
    pub data: &'a [u8],
    /// The timestamp, in seconds on the sender's clock.
    pub time: f64,
    /// The marker bit, which should be set on a picture's last packet.
    pub is_marked: bool,
    /// The sequence number shows that packets are missing before this one.
    pub follows_loss: bool,
}

/// The result of a packet.
#[derive(Debug, PartialEq)]
pub enum Depacketized {
    /// A picture in Annex B, with its timestamp.
    Picture(Vec<u8>, f64),
    Lost(Error),
}

/// The error for packets that the network or the camera has lost.
pub fn packet_loss() -> Error {
    Error::failed("packets were lost on their way from the camera; check the network, and prefer transport=tcp")
}

pub struct VideoDepacketizer {
    codec: VideoCodec,
    /// No picture has come out yet, so the payloads may still prove to be of the other codec.
    may_change_codec: bool,
    picture: PictureAssembler,
    /// The timestamp of the latest packet.
    time: f64,
    /// The NAL unit whose fragments are arriving.
    fragments: Option<Vec<u8>>,
    /// The slices that come are the rest of a damaged picture, or of one that began before the session.
    is_skipping: bool,
    /// The marker bit ends a picture. That saves waiting for the next one, unless the camera sets it on every slice.
    trusts_marker: bool,
}

impl VideoDepacketizer {
    pub fn new(codec: VideoCodec) -> Self {
        let picture = PictureAssembler::default();
        Self {
            codec,
            may_change_codec: true,
            picture,
            time: 0.0,
            fragments: None,
            is_skipping: true,
            trusts_marker: true,
        }
    }

    /// Returns the codec of the payloads, which may not be the one that the session description names.
    pub fn codec(&self) -> VideoCodec {
        self.codec
    }

    /// Takes a packet, and appends what it completes to `out`.
    pub fn push(&mut self, packet: RtpPayload, out: &mut Vec<Depacketized>) {
        if let Some(codec) = codec_of_payload(packet.data).filter(|codec| self.may_change_codec && *codec != self.codec)
        {
            *self = Self::new(codec);
        }
        if packet.follows_loss {
            self.discard(packet_loss(), out);
        }
        let is_same_time = packet.time == self.time;
        if !is_same_time && self.fragments.is_none() {
            self.finish_picture(out);
        }
        self.time = packet.time;
        if self.unpack(packet.data, is_same_time, out).is_none() {
            self.discard(Error::failed("an RTP packet is damaged"), out);
        } else if self.picture.byte_len() + self.fragments.as_ref().map_or(0, Vec::len) > MAX_VIDEO_PACKET_BYTES {
            self.discard(Error::failed(format!("a picture has more than {MAX_VIDEO_PACKET_BYTES} bytes")), out);
        } else if packet.is_marked && self.trusts_marker && self.fragments.is_none() {
            self.finish_picture(out);
        }
    }

    /// Appends the last picture, at the end of the stream.
    pub fn finish_picture(&mut self, out: &mut Vec<Depacketized>) {
        let finished = self.picture.finish();
        self.emit(finished, out);
    }

    fn emit(&mut self, picture: Option<Vec<u8>>, out: &mut Vec<Depacketized>) {
        self.may_change_codec &= picture.as_ref().is_none_or(|picture| {
            nal_units(picture).all(|nal| VideoCodec::of_first_parameter_set(nal) != Some(self.codec))
        });
        out.extend(picture.map(|picture| Depacketized::Picture(picture, self.time)));
    }

    fn discard(&mut self, cause: Error, out: &mut Vec<Depacketized>) {
        (self.picture, self.fragments) = (PictureAssembler::default(), None);
        if !std::mem::replace(&mut self.is_skipping, true) {
            out.push(Depacketized::Lost(cause));
        }
    }

    /// Returns `None` if the payload is damaged.
    fn unpack(&mut self, payload: &[u8], is_same_time: bool, out: &mut Vec<Depacketized>) -> Option<()> {
        let Some((header, body)) = payload.split_at_checked(self.codec.header_len()) else {
            // An empty packet only keeps the connection open.
            return payload.is_empty().then_some(());
        };
        match (self.codec, self.codec.nal_type(payload)) {
            (VideoCodec::H264, 28) | (VideoCodec::H265, 49) => {
                let (&flags, piece) = body.split_first()?;
                if flags & 0x80 != 0 {
                    let nal_header = match self.codec {
                        VideoCodec::H264 => vec![header[0] & 0xe0 | flags & 0x1f],
                        VideoCodec::H265 => vec![header[0] & 0x81 | (flags & 0x3f) << 1, header[1]],
                    };
                    self.fragments.replace(nal_header).is_none().then_some(())?;
                }
                self.fragments.as_mut()?.extend_from_slice(piece);
                if let Some(nal) = self.fragments.take_if(|_| flags & 0x40 != 0) {
                    self.add(&nal, is_same_time, out);
                }
            }
            _ if self.fragments.is_some() => return None,
            (VideoCodec::H264, 24) | (VideoCodec::H265, 48) => {
                let mut rest = body;
                while let Some((len, after)) = rest.split_first_chunk() {
                    let nal;
                    (nal, rest) = after.split_at_checked(u16::from_be_bytes(*len).into())?;
                    self.add(nal, is_same_time, out);
                }
            }
            _ => self.add(payload, is_same_time, out),
        }
        Some(())
    }

    /// Adds what the camera has sent as one NAL unit. Some send several in one, with start codes between them.
    fn add(&mut self, unit: &[u8], is_same_time: bool, out: &mut Vec<Depacketized>) {
        let first_len = memchr::memmem::find(unit, &super::START_CODE).unwrap_or(unit.len());
        let first = Some(&unit[..first_len]).filter(|nal| nal.iter().any(|&byte| byte != 0));
        for nal in first.into_iter().chain(nal_units(&unit[first_len..])) {
            if self.codec.kind(nal) == NalKind::Slice {
                if self.codec.is_first_slice(nal) {
                    self.is_skipping = false;
                } else if !self.is_skipping && !self.picture.has_slice() {
                    self.trusts_marker &= !is_same_time;
                    self.discard(Error::failed("the camera has marked a picture as complete too early"), out);
                }
                if self.is_skipping {
                    continue;
                }
            }
            let finished = self.picture.push(self.codec, nal);
            self.emit(finished, out);
        }
    }
}

/// Recognises a codec by its first parameter set, which may be alone in the payload or first in an aggregation packet.
fn codec_of_payload(payload: &[u8]) -> Option<VideoCodec> {
    match payload {
        [0x18 | 0x38 | 0x58 | 0x78, _, _, nal @ ..] | [0x60, 0x01, _, _, nal @ ..] => {
            VideoCodec::of_first_parameter_set(nal)
        }
        nal => VideoCodec::of_first_parameter_set(nal),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs packets of the form (time, marker, follows a loss, payload), and lists each picture's NAL units.
    fn depacketize(codec: VideoCodec, packets: &[(u8, bool, bool, &[u8])]) -> Vec<Option<Vec<Vec<u8>>>> {
        let (mut depacketizer, mut out) = (VideoDepacketizer::new(codec), Vec::new());
        for &(time, is_marked, follows_loss, data) in packets {
            depacketizer.push(RtpPayload { data, time: time.into(), is_marked, follows_loss }, &mut out);
        }
        let nals = |item| match item {
            Depacketized::Picture(data, _) => Some(nal_units(&data).map(<[u8]>::to_vec).collect()),
            Depacketized::Lost(_) => None,
        };
        out.into_iter().map(nals).collect()
    }

    fn picture(nals: &[&[u8]]) -> Option<Vec<Vec<u8>>> {
        Some(nals.iter().map(|nal| nal.to_vec()).collect())
    }

    #[test]
    fn a_picture_ends_at_its_marker_and_a_wrong_codec_name_is_corrected() {
        let packets: [(_, _, _, &[u8]); 3] = [
            (1, true, false, b"\x78\0\x02\x67\x64\0\x02\x68p"),
            (1, false, false, b"\x7c\x85\x88a"),
            (1, true, false, b"\x7c\x45b"),
        ];
        for named in [VideoCodec::H264, VideoCodec::H265] {
            assert_eq!(depacketize(named, &packets), [picture(&[b"\x67\x64", b"\x68p", b"\x65\x88ab"])]);
        }
    }

    #[test]
    fn a_loss_costs_its_picture_once() {
        let packets: [(_, _, _, &[u8]); 5] = [
            (1, true, false, b"\x02\x01\x80a"),
            (2, false, false, b"\x62\x01\x81\x80"),
            (2, false, true, b"\x62\x01\x41b"),
            (2, true, false, b"\x02\x01\x40c"),
            (3, true, false, b"\x02\x01\x80d"),
        ];
        let expected = [picture(&[b"\x02\x01\x80a"]), None, picture(&[b"\x02\x01\x80d"])];
        assert_eq!(depacketize(VideoCodec::H265, &packets), expected);
    }

    #[test]
    fn a_marker_on_every_slice_is_distrusted_after_the_first_picture() {
        let slices = |time| [(time, true, false, &b"\x41\x80"[..]), (time, true, false, b"\x41\x40")];
        let packets = [slices(1), slices(2), slices(3)].concat();
        let expected = [picture(&[b"\x41\x80"]), None, picture(&[b"\x41\x80", b"\x41\x40"])];
        assert_eq!(depacketize(VideoCodec::H264, &packets), expected);
    }
}
