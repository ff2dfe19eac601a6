//! Tests that open inputs as users do, on files that ffmpeg and other libraries wrote.

use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use image::codecs::{jpeg::JpegEncoder, png::PngEncoder};
use image::metadata::Orientation;
use image::{DynamicImage, ExtendedColorType, ImageEncoder, RgbImage};

use super::feed::ByteFeed;
use super::stream::ByteStreamSource;
use super::*;
use crate::media::frame::{Colour, Heap, Layout, Matrix, PixelFormat, Range, Siting, Size};
use crate::testing::{outside, pictures};

/// A frame's layout and its rows without padding, or the error that the source reported in its place.
type FrameResult = Result<(Layout, Vec<u8>)>;

fn unpadded(layout: Layout, bytes: &[u8]) -> (Layout, Vec<u8>) {
    (layout, layout.rows().flat_map(|row| bytes[row].iter().copied()).collect())
}

/// Reads up to `max_frames` frames from a source, and decodes any packets.
fn drain(source: &mut dyn Source, max_frames: usize) -> Result<Vec<FrameResult>> {
    let (pool, mut seen) = (Pool::new(Arc::new(Heap), 1), Vec::new());
    while seen.len() < max_frames {
        match source.next(&pool)? {
            Capture::Raw(frame) => seen.push(Ok(unpadded(frame.layout, &frame.buffer))),
            Capture::Packet(jpeg) => {
                let decoder = crate::media::jpeg::decode::prepare_packet(&jpeg)?;
                let (layout, mut bytes) = (decoder.layout(), vec![0; decoder.layout().byte_len()]);
                decoder.decode_into(&mut bytes)?;
                seen.push(Ok(unpadded(layout, &bytes)));
            }
            Capture::Bad(error) | Capture::Waiting(error) | Capture::Absent(error) => seen.push(Err(error)),
            Capture::Idle | Capture::Skipped => {}
            Capture::End => break,
        }
    }
    Ok(seen)
}

fn open(path: &Path, keys: &str, looped: bool) -> Result<Box<dyn Source>> {
    Input::parse(&format!("{}{keys}", path.display()))?.open(&OpenOptions { looped, ..OpenOptions::default() })
}

fn read(path: &Path) -> Result<Vec<FrameResult>> {
    drain(open(path, "", false)?.as_mut(), usize::MAX)
}

fn read_bytes(name: &str, bytes: &[u8]) -> Result<Vec<FrameResult>> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    read(&folder.path().join(name))
}

fn good(seen: Result<Vec<FrameResult>>) -> Vec<(Layout, Vec<u8>)> {
    seen.unwrap().into_iter().map(Result::unwrap).collect()
}

fn ffmpeg(arguments: &str) -> Option<Vec<u8>> {
    let output = outside::ffmpeg()?.args(["-v", "error"]).args(arguments.split(' ')).arg("-").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(output.stdout)
}

/// Returns ffmpeg's test pattern in the format that `arguments` choose, or `None` if ffmpeg is not installed.
fn test_pattern(frames: u32, arguments: &str) -> Option<Vec<u8>> {
    ffmpeg(&format!("-f lavfi -i testsrc=s=67x45:r=30000/1001 -frames:v {frames} {arguments}"))
}

fn encode(mut encoder: impl ImageEncoder, image: &RgbImage, orientation: u8) {
    let exif = [b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0", &[orientation, 0, 0, 0, 0, 0, 0][..]].concat();
    encoder.set_exif_metadata(exif).unwrap();
    encoder.write_image(image, image.width(), image.height(), ExtendedColorType::Rgb8).unwrap();
}

fn jpeg(width: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(JpegEncoder::new(&mut bytes), &RgbImage::new(width, 8), 1);
    bytes
}

#[test]
fn specs_print_as_they_parse() {
    for text in
        ["demo", "demo,size=64x48,fps=2.5,mount=ceiling", "-,range=full", "a b/é.y4m,range=limited,matrix=bt709"]
    {
        assert_eq!(Input::parse(text).unwrap().to_string(), text);
    }
    assert_eq!(Input::parse(" Demo , MOUNT = Floor").unwrap().demo_mount(), Some("floor"));
    assert_eq!(Input::parse("a.jpg").unwrap().relative_to(Path::new("/etc")).path(), Some(Path::new("/etc/a.jpg")));
    for (text, advice) in
        [("demo,szie=1x1", "`size`"), ("a.y4m,range=ful", "`full`"), ("/dev/video0,io=dma", "mmap"), ("", "empty")]
    {
        assert!(Input::parse(text).unwrap_err().to_string().contains(advice), "{text}");
    }
}

#[test]
fn y4m_from_ffmpeg_holds_the_same_samples_as_its_raw_video() {
    for (arguments, format, siting, range) in [
        ("yuv420p", PixelFormat::Yuv420, Siting::Centre, Range::Limited),
        ("yuv420p -chroma_sample_location left", PixelFormat::Yuv420, Siting::Left, Range::Limited),
        ("yuv420p -chroma_sample_location topleft", PixelFormat::Yuv420, Siting::TopLeft, Range::Limited),
        ("yuv422p", PixelFormat::Yuv422, Siting::Left, Range::Limited),
        ("yuvj444p", PixelFormat::Yuv444, Siting::Centre, Range::Full),
        ("gray", PixelFormat::Grey, Siting::Centre, Range::Full),
    ] {
        let Some(y4m) = test_pattern(3, &format!("-pix_fmt {arguments} -f yuv4mpegpipe")) else { return };
        let (layouts, frames): (Vec<_>, Vec<_>) = good(read_bytes("video", &y4m)).into_iter().unzip();
        let layout = Layout::aligned(format, Size::new(67, 45))
            .with_siting(siting)
            .with_colour(Colour::Ycc(Matrix::Bt601, range));
        assert_eq!(layouts, [layout; 3]);
        assert!(Some(frames.concat()) == test_pattern(3, &format!("-pix_fmt {arguments} -f rawvideo")), "{arguments}");
    }
    let deep = test_pattern(1, "-pix_fmt yuv420p10le -strict -1 -f yuv4mpegpipe").unwrap();
    assert!(read_bytes("deep.y4m", &deep).unwrap_err().to_string().contains("-pix_fmt yuv420p"));
}

#[test]
fn mjpeg_from_ffmpeg_is_split_and_other_video_is_decoded() {
    let Some(plain) = test_pattern(4, "-f mjpeg") else { return };
    let frames = good(read_bytes("a.mjpeg", &plain));
    assert_eq!(frames.len(), 4);
    assert!(good(read_bytes("no extension", &plain)) == frames);
    assert!(good(read_bytes("a.mjpg", &test_pattern(4, "-f mpjpeg").unwrap())) == frames);
    for container in ["-c:v mjpeg -f avi", "-c:v mjpeg -f matroska", "-f mpegts"] {
        assert_eq!(good(read_bytes("video", &test_pattern(4, container).unwrap())).len(), 4, "{container}");
    }
}

#[test]
fn every_kind_of_png_gives_the_pixels_that_ffmpeg_reads() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("misnamed.jpg");
    for kind in
        ["rgb24", "rgba", "rgb48be", "rgba64be", "pal8", "gray", "ya8", "gray16be", "monob", "rgb24 -flags +ildct"]
    {
        let Some(png) = test_pattern(1, &format!("-pix_fmt {kind} -c:v png -f image2pipe")) else { return };
        fs::write(&path, png).unwrap();
        let (layout, ours) = good(read(&path)).remove(0);
        let format = if layout.format == PixelFormat::Grey { "gray" } else { "rgb24" };
        let theirs = ffmpeg(&format!("-f png_pipe -i {} -pix_fmt {format} -f rawvideo", path.display())).unwrap();
        assert!(pictures::psnr(&ours, &theirs) > 45.0, "{kind}");
    }
}

#[test]
fn all_orientations_come_out_as_the_image_crate_turns_them() {
    let image = RgbImage::from_fn(21, 14, |x, y| [(x * 7 + y * 5) as u8; 3].into());
    for exif in 1..=8 {
        let mut expected = DynamicImage::from(image.clone());
        expected.apply_orientation(Orientation::from_exif(exif).unwrap());
        let (mut png, mut jpeg) = (Vec::new(), Vec::new());
        encode(PngEncoder::new(&mut png), &image, exif);
        encode(JpegEncoder::new_with_quality(&mut jpeg, 100), &image, exif);
        assert!(good(read_bytes("a.png", &png))[0].1 == expected.as_bytes(), "{exif}");
        let (layout, planes) = good(read_bytes("a.jpg", &jpeg)).remove(0);
        assert_eq!(layout.size, Size::new(expected.width(), expected.height()));
        assert!(pictures::psnr(&planes[..21 * 14], &expected.into_luma8()) > 45.0, "{exif}");
    }
}

#[test]
fn turning_keeps_each_pixel_with_its_chroma() {
    let full_size = |frame: &Frame| {
        let Size { width, height } = frame.layout.size;
        DynamicImage::from(RgbImage::from_fn(width, height, |x, y| {
            image::Rgb([0, 1, 2].map(|index| {
                let part = frame.layout.component(index).unwrap();
                let (x, y) = ((f64::from(x) * part.scale[0]) as usize, (f64::from(y) * part.scale[1]) as usize);
                frame.buffer[part.offset + y * part.stride + x * part.step]
            }))
        }))
    };
    for format in [PixelFormat::Yuv420, PixelFormat::Yuv422] {
        for (width, height) in [(6, 4), (5, 4), (6, 3), (1, 1)] {
            for orientation in (1..=8).filter_map(Orientation::from_exif) {
                let frame = pictures::noise(Layout::aligned(format, Size::new(width, height)), 1);
                let mut expected = full_size(&frame);
                expected.apply_orientation(orientation);
                assert!(full_size(&orientation::upright(frame, orientation)) == expected, "{format:?} {orientation:?}");
            }
        }
    }
}

#[test]
fn every_sample_picture_opens() {
    let Some(samples) = outside::samples() else { return };
    for entry in fs::read_dir(samples.join("jpeg")).unwrap() {
        assert_eq!(good(read(&entry.unwrap().path())).len(), 1);
    }
    let [plain, turned] =
        [1, 6].map(|exif| good(read(&samples.join(format!("jpeg/exif_orientation_{exif}.jpg")))).remove(0));
    let luma = plain.0.size.pixels();
    assert!(plain.0.size == turned.0.size && pictures::psnr(&plain.1[..luma], &turned.1[..luma]) > 20.0);
}

#[test]
fn a_folder_is_read_in_natural_order_past_what_does_not_belong() {
    let folder = tempfile::tempdir().unwrap();
    assert!(read(folder.path()).unwrap_err().to_string().contains("no JPEG, PNG or other image"));
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    write("f3.jpg", &jpeg(3)[..300]);
    assert!(read(folder.path()).unwrap_err().to_string().contains("f3.jpg: the JPEG data is cut off"));
    for (name, width) in [("f10.JPG", 10), ("F9.jpeg", 9), ("f002", 2), ("f1.png", 1), ("._f1.jpg", 50)] {
        write(name, &jpeg(width));
    }
    write("notes.txt", b"hello");
    fs::create_dir(folder.path().join("more.jpg")).unwrap();
    let seen = drain(open(folder.path(), "", true).unwrap().as_mut(), 7).unwrap();
    let widths: Vec<_> = seen.iter().map(|seen| seen.as_ref().map_or(0, |(layout, _)| layout.size.width)).collect();
    assert_eq!(widths, [1, 2, 0, 9, 10, 1, 2]);
}

#[test]
fn keys_override_the_colour_that_a_file_states() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [&jpeg(8)[..], b"YUV4MPEG2 W1 H1 C444 XCOLORRANGE=FULL\nFRAME\nabc"] {
        fs::write(file.path(), bytes).unwrap();
        let frames = good(drain(open(file.path(), ",range=limited,matrix=bt709", true).unwrap().as_mut(), 3));
        assert!(
            frames.len() == 3
                && frames.iter().all(|(layout, _)| layout.colour == Colour::Ycc(Matrix::Bt709, Range::Limited))
        );
    }
}

/// Returns a Y4M stream of four random frames, and the pixels of each frame.
fn y4m(random: &mut Rng) -> (Vec<u8>, Vec<Vec<u8>>) {
    let size = Size::new(random.u32(1..70), random.u32(1..30));
    let mut stream = format!("YUV4MPEG2 W{} H{} F25:2 Ip XMORE\n", size.width, size.height).into_bytes();
    let len = Layout::packed(PixelFormat::Yuv420, size).byte_len();
    let frames: Vec<Vec<u8>> = (0..4).map(|_| (0..len).map(|_| random.u8(..)).collect()).collect();
    for frame in &frames {
        stream.extend([if random.bool() { &b"FRAME\n"[..] } else { b"FRAME Ip Xa=1\n" }, frame].concat());
    }
    (stream, frames)
}

/// Reads `bytes` from a pipe into which they are written in chunks of random size.
fn through_pipe(mut bytes: &[u8], random: &mut Rng) -> Result<Vec<FrameResult>> {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let longest = [1, 9, 5000][random.usize(..3)];
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while !bytes.is_empty()
                && writer.write_all(bytes.split_off(..random.usize(1..=longest.min(bytes.len()))).unwrap()).is_ok()
            {
            }
        });
        drain(
            &mut ByteStreamSource::open(ByteFeed::new(OwnedFd::from(reader).into(), "pipe".to_owned()), false)?,
            usize::MAX,
        )
    })
}

fn samples_of(seen: Result<Vec<FrameResult>>) -> Option<Vec<Option<Vec<u8>>>> {
    Some(seen.ok()?.into_iter().map(|seen| Some(seen.ok()?.1)).collect())
}

#[test]
fn y4m_survives_any_chunking_joining_and_cutting() {
    for seed in 0..40 {
        let random = &mut Rng::with_seed(seed);
        let ((first, mut frames), (second, more)) = (y4m(random), y4m(random));
        let cut = second.len() - random.usize(1..more[3].len() + 6);
        frames.extend(more);
        let mut expected: Vec<_> = frames.into_iter().map(Some).collect();
        expected[7] = None;
        assert!(samples_of(through_pipe(&[&first, &second[..cut]].concat(), random)) == Some(expected), "seed {seed}");
    }
}

#[test]
fn damaged_y4m_reads_alike_from_a_file_and_a_pipe() {
    for seed in 0..100 {
        let random = &mut Rng::with_seed(seed);
        let mut stream = y4m(random).0;
        for _ in 0..3 {
            let reach = if random.bool() { 50 } else { stream.len() };
            let at = random.usize(..reach.min(stream.len() - 2));
            stream.splice(at..at + random.usize(..3), (0..random.usize(..2)).map(|_| b"0 \nFx\xff"[random.usize(..6)]));
        }
        assert!(samples_of(read_bytes("a.y4m", &stream)) == samples_of(through_pipe(&stream, random)), "seed {seed}");
    }
    let seen = read_bytes("a.y4m", b"YUV4MPEG2 W2 H1 Cmono\nFRAME\nabFRxME\ncdFRAME\nef");
    assert_eq!(samples_of(seen), Some(vec![Some(b"ab".into()), None, Some(b"ef".into())]));
    assert!(read_bytes("a.y4m", b"YUV4MPEG2 W99999 H99999\nFRAME\n").unwrap_err().to_string().contains("too large"));
    assert!(read_bytes("a.y4m", b"").unwrap_err().to_string().contains("before one whole frame"));
}

#[test]
fn a_silent_fifo_or_an_empty_pool_keeps_nobody_waiting() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fifo");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    assert!(open(&path, "", true).err().unwrap().to_string().contains("--loop"));
    let (mut source, pool, start) = (open(&path, "", false).unwrap(), Pool::new(Arc::new(Heap), 1), Instant::now());
    assert!(matches!(source.next(&pool), Ok(Capture::Idle)));
    let mut writer = fs::File::create(&path).unwrap();
    writer.write_all(b"YUV4MPEG2 W2 H1 F25:2 Cmono\nFRAME\na").unwrap();
    assert!(matches!(source.next(&pool), Ok(Capture::Idle)));
    writer.write_all(b"bFRAME\ncd").unwrap();
    let held = source.next(&pool);
    assert!(matches!(&held, Ok(Capture::Raw(frame)) if frame.buffer.starts_with(b"ab")));
    assert!(matches!(source.next(&pool), Ok(Capture::Idle)) && start.elapsed() < 30 * POLL_INTERVAL);
    drop((held, writer));
    assert_eq!(
        (source.info().fps, samples_of(drain(source.as_mut(), 9))),
        (Some(12.5), Some(vec![Some(b"cd".into())]))
    );
}
