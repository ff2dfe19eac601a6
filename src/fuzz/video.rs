//! Fuzz targets for compressed video: the containers, the RTP payloads, and the headers of the pictures in them.

use super::as_file;
use crate::capture::dry_run;
use crate::media::audio::rtp::AudioDepacketizer;
use crate::media::audio::{AacConfig, AudioCodec, AudioFormat, without_adts_header};
use crate::media::piped::gdp::{self, GdpPacket};
use crate::media::piped::nut::NutReader;
use crate::media::piped::read_bytes;
use crate::media::video::rtp::{Depacketized, RtpPayload, VideoDepacketizer};
use crate::media::video::rtp_jpeg::JpegDepacketizer;
use crate::media::video::{NalFraming, PictureParser, VideoCodec, nal_units};

const CODECS: [VideoCodec; 2] = [VideoCodec::H264, VideoCodec::H265];
const RTP_HEADER_BYTES: usize = 12;

/// Checks that an MP4 file or a raw stream is read to its end, and that every time in it is a number.
pub fn file(bytes: &[u8]) -> bool {
    // Each fragment of an MP4 file may claim as many samples as the file has bytes.
    let Some(run) = as_file(bytes, |path| dry_run(path, 2 + bytes.len().pow(2))) else { return false };
    assert!(run.has_ended, "the reader does not advance");
    assert!(run.times.iter().all(|time| time.is_finite()));
    run.whole_pictures > 0
}

/// Gives the same packets to every depacketizer, none of which may return more data than it was given. Each packet
/// follows its length, as in RFC 4571.
pub fn rtp(mut bytes: &[u8]) -> bool {
    let formats =
        [AacConfig::low_complexity(8000, 1).map(AacConfig::format), AudioFormat::g711(AudioCodec::ALaw, 8000, 2)];
    let mut sounds = formats.map(|format| AudioDepacketizer::new(format.unwrap()));
    let (mut videos, mut jpeg) = (CODECS.map(VideoDepacketizer::new), JpegDepacketizer::default());
    let (mut pictures, mut previous, mut accepted, len) = ([Vec::new(), Vec::new()], None, false, bytes.len());
    while let Some((packet_len, rest)) = bytes.split_first_chunk()
        && let Some((raw, rest)) = rest.split_at_checked(u16::from_be_bytes(*packet_len).into())
        && let Some((header, data)) = raw.split_first_chunk::<RTP_HEADER_BYTES>()
    {
        let time = f64::from(u32::from_be_bytes([header[4], header[5], header[6], header[7]])) / 90_000.0;
        let follows_loss = previous.replace(header[3]).is_some_and(|number| number.wrapping_add(1) != header[3]);
        let packet = RtpPayload { data, time, is_marked: header[1] >= 0x80, follows_loss };
        videos.iter_mut().zip(&mut pictures).for_each(|(video, pictures)| video.push(packet, pictures));
        if let Some(Ok(file)) = jpeg.push(packet, raw) {
            assert!(file.starts_with(b"\xff\xd8") && file.ends_with(b"\xff\xd9"));
            accepted = true;
        }
        for (index, packets) in sounds.iter_mut().filter_map(|sound| sound.push(packet)).enumerate() {
            assert!(packets.iter().map(|packet| packet.data.len()).sum::<usize>() <= len);
            assert!(packets.iter().all(|packet| packet.end().is_finite()));
            // G.711 takes any bytes, so only a second taker shows that they are AAC.
            accepted |= index > 0 && !packets.is_empty();
        }
        bytes = rest;
    }
    for (mut video, mut pictures) in videos.into_iter().zip(pictures) {
        video.finish_picture(&mut pictures);
        let mut parser = PictureParser::new(video.codec());
        for picture in pictures {
            let Depacketized::Picture(data, _) = picture else { continue };
            assert!(nal_units(&data).map(<[u8]>::len).sum::<usize>() <= len);
            accepted |= matches!(parser.parse(&data), Ok(Some(_)));
        }
    }
    accepted
}

/// Reads what an ffmpeg child would write, and parses the private data and the frames as each codec's.
pub fn nut(bytes: &[u8]) -> bool {
    let Ok(mut reader) = NutReader::new(bytes) else { return false };
    for frames in 0..=bytes.len() {
        let Ok(frame) = reader.next_frame() else { return frames > 0 };
        let Ok(data) = read_bytes(&mut reader.input, frame.len) else { return frames > 0 };
        assert!(frame.time.is_finite());
        let record = frame.extradata.as_ref().unwrap_or(&reader.streams[frame.stream].extradata);
        for framing in CODECS.into_iter().flat_map(|codec| NalFraming::parse(codec, record)) {
            let _ = framing.to_annex_b(data.clone());
        }
        let _ = AacConfig::parse(record).map(|config| (config.format(), config.adts_header(data.len())));
        assert!(without_adts_header(data.into()).len() <= frame.len);
    }
    panic!("the reader does not advance");
}

/// Reads what a GStreamer child would write.
pub fn gdp(mut bytes: &[u8]) -> bool {
    let (mut has_layout, mut frames) = (false, 0);
    while let Ok(packet) = gdp::read_packet(&mut bytes) {
        match packet {
            GdpPacket::Buffer { len, .. } => frames += usize::from(read_bytes(&mut bytes, len).is_ok() && has_layout),
            GdpPacket::Caps(caps) => {
                assert!(caps.fraction("framerate").is_none_or(|fps| fps.is_finite() && fps > 0.0));
                has_layout = caps.layout().is_ok_and(|layout| layout.rows().all(|row| row.end <= layout.byte_len()));
            }
            GdpPacket::Event(_) => {}
        }
    }
    frames > 0
}
