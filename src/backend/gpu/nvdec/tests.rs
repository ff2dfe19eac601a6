//! Compares NVDEC's frames with ffmpeg's, on a real GPU or on the stand-in library.

use std::io::Write;
use std::process::Stdio;

use super::*;
use crate::media::codec::VideoPacket;
use crate::media::video::{PictureAssembler, PictureParser, VideoCodec, nal_units};
use crate::testing::outside::{self, need};

/// The pictures are not a multiple of any block size, so every stream is cropped.
const SOURCE: &str = "-f lavfi -i testsrc2=s=328x244:r=30,noise=alls=12:allf=t -frames:v 90";

fn gpu() -> Option<Arc<Device>> {
    let device = Device::open(0).ok().filter(|device| VideoLibrary::get(device.driver).is_ok());
    outside::ffmpeg().and(need("nvdec", device))
}

fn ffmpeg(arguments: &str, input: &[u8]) -> Vec<u8> {
    let mut command = outside::ffmpeg().unwrap();
    command.args(["-v", "error"]).args(arguments.split_whitespace()).arg("-");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    assert!(output.status.success(), "{arguments}");
    output.stdout
}

fn encode(codec: VideoCodec, options: &str) -> Vec<u8> {
    let encoder = match codec {
        VideoCodec::H264 => "-c:v libx264 -preset veryfast -f h264",
        VideoCodec::H265 => "-c:v libx265 -preset ultrafast -f hevc",
    };
    ffmpeg(&format!("{SOURCE} -pix_fmt yuv420p {encoder} {options}"), &[])
}

fn packets(codec: VideoCodec, stream: &[u8]) -> (VideoFormat, Vec<VideoPacket>) {
    let (mut assembler, mut parser) = (PictureAssembler::default(), PictureParser::new(codec));
    let mut pictures: Vec<_> = nal_units(stream).filter_map(|nal| assembler.push(codec, nal)).collect();
    pictures.extend(assembler.finish());
    let packet = |(pts, data): (u64, Vec<u8>)| {
        let header = parser.parse(&data).unwrap().unwrap();
        let data = if header.recovery.is_some() { parser.with_parameter_sets(&data) } else { data };
        VideoPacket { data, pts, is_idr: header.is_idr, may_reorder: header.reorder_depth > 0 }
    };
    let packets = (0..).zip(pictures).map(packet).collect();
    (parser.any_format().unwrap(), packets)
}

fn start(
    device: &Arc<Device>,
    format: VideoFormat,
    is_low_latency: bool,
) -> (Sender<VideoPacket>, Box<dyn VideoDecoder>) {
    let (sender, packets) = crossbeam_channel::unbounded();
    (sender, NvdecDecoders::new(device, true).start(VideoStream { format, is_low_latency, packets }).unwrap())
}

/// Returns the next frame's samples, its timestamp and whether it is damaged, or `None` at the end.
fn next_frame(decoder: &mut dyn VideoDecoder) -> Option<(Vec<u8>, u64, bool)> {
    match decoder.next(Duration::from_secs(60)).unwrap() {
        DecoderOutput::Frame { mut frame, pts, is_damaged } => {
            assert!(frame.buffer.is_on_device());
            frame.buffer.fetch().unwrap();
            Some((frame.layout.rows().flat_map(|row| frame.buffer[row].to_vec()).collect(), pts, is_damaged))
        }
        DecoderOutput::Pending => panic!("no frame comes"),
        DecoderOutput::End => None,
    }
}

fn decode_all(
    device: &Arc<Device>,
    (format, packets): (VideoFormat, Vec<VideoPacket>),
    is_low_latency: bool,
) -> Vec<(Vec<u8>, u64, bool)> {
    let (sender, mut decoder) = start(device, format, is_low_latency);
    packets.into_iter().for_each(|packet| sender.send(packet).unwrap());
    drop(sender);
    std::iter::from_fn(|| next_frame(decoder.as_mut())).collect()
}

fn planar(nv12: &[u8]) -> Vec<u8> {
    let (luma, chroma) = nv12.split_at(nv12.len() * 2 / 3);
    luma.iter().chain(chroma.iter().step_by(2)).chain(chroma[1..].iter().step_by(2)).copied().collect()
}

#[test]
fn frames_equal_those_of_ffmpeg_on_one_engine_and_on_several() {
    let Some(device) = gpu() else { return };
    for (codec, options, tolerance) in [
        (VideoCodec::H264, "-bf 3 -g 13 -x264-params slices=3", 0),
        (VideoCodec::H264, "-bf 2 -g 20 -x264-params open-gop=1", 0),
        (VideoCodec::H264, "-bf 0 -g 30 -bsf:v h264_metadata=crop_left=6:crop_top=4", 0),
        (VideoCodec::H264, "-profile:v baseline -color_range pc", 0),
        (VideoCodec::H264, "-flags +ildct+ilme -g 30", 0),
        (VideoCodec::H265, "-x265-params log-level=0:keyint=25:open-gop=0", 0),
        (VideoCodec::H265, "-x265-params log-level=0:keyint=25:bframes=0:slices=2", 0),
        (VideoCodec::H265, "-x265-params log-level=0 -bsf:v hevc_metadata=crop_left=6:crop_top=4", 0),
        // Each side reduces 10 bits to 8 in its own way.
        (VideoCodec::H265, "-pix_fmt yuv420p10le -x265-params log-level=0:keyint=25", 1),
    ] {
        let stream = encode(codec, options);
        // ffmpeg would change the range if it converted 8-bit frames, so they are taken in their own planar format.
        let format = if tolerance == 0 { "" } else { "-pix_fmt yuv420p" };
        let expected = ffmpeg(&format!("-flags +unaligned -i - {format} -fps_mode passthrough -f rawvideo"), &stream);
        for is_low_latency in [false, true] {
            let frames = decode_all(&device, packets(codec, &stream), is_low_latency);
            let mut timestamps: Vec<_> = frames.iter().map(|(_, pts, _)| *pts).collect();
            timestamps.sort_unstable();
            assert_eq!(timestamps, Vec::from_iter(0..90), "{codec} {options}");
            assert!(frames.iter().all(|(.., is_damaged)| !is_damaged), "{codec} {options}");
            let samples: Vec<_> = frames.into_iter().flat_map(|(samples, ..)| planar(&samples)).collect();
            let worst = samples.iter().zip(&expected).map(|(ours, theirs)| ours.abs_diff(*theirs)).max().unwrap();
            assert!(samples.len() == expected.len() && worst <= tolerance, "{codec} {options}: off by {worst}");
        }
    }
}

#[test]
fn a_frame_does_not_wait_for_the_next_packet() {
    let Some(device) = gpu() else { return };
    for (codec, options) in
        [(VideoCodec::H264, "-bf 0 -refs 3"), (VideoCodec::H265, "-x265-params log-level=0:bframes=0")]
    {
        let (format, packets) = packets(codec, &encode(codec, options));
        let (sender, mut decoder) = start(&device, format, true);
        for (pts, packet) in (0..).zip(packets) {
            sender.send(packet).unwrap();
            assert_eq!(next_frame(decoder.as_mut()).unwrap().1, pts, "{codec}");
        }
    }
}

#[test]
fn a_cut_picture_is_reported_and_the_next_keyframe_is_whole() {
    let Some(device) = gpu() else { return };
    let stream = encode(VideoCodec::H264, "-bf 0 -g 30 -sc_threshold 0");
    let (whole, (format, mut cut)) =
        (decode_all(&device, packets(VideoCodec::H264, &stream), true), packets(VideoCodec::H264, &stream));
    let half = cut[10].data.len() / 2;
    cut[10].data.truncate(half);
    let frames = decode_all(&device, (format, cut), true);
    assert_eq!(frames.iter().position(|(.., is_damaged)| *is_damaged), Some(10));
    assert!(frames[..10] == whole[..10] && frames[30..] == whole[30..]);
}

#[test]
fn what_the_gpu_cannot_decode_is_refused_with_the_reason() {
    let Some(device) = gpu() else { return };
    let plain = |width, height| VideoFormat::plain(VideoCodec::H264, crate::media::frame::Size::new(width, height));
    for (format, reason) in [
        (VideoFormat { chroma_format: 2, ..plain(640, 480) }, "only 4:2:0"),
        (VideoFormat { bit_depth: 14, ..plain(640, 480) }, "cannot decode 14-bit H.264"),
        (plain(16_384, 480), "not 16384x480"),
        (plain(16, 16), "not 16x16"),
    ] {
        let refusal = NvdecDecoders::new(&device, false).check(&format).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
}
