//! Tests the capture logic against the scripted camera in `fake`.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::clock::DriverClock;
use super::controls::{BYPASS_MODE, PREFERRED_STRIDE};
use super::device::Control;
use super::fake::{FakeCamera, FakeNodes, ScriptStep, mode};
use super::format::{DriverFormat, Fourcc, MemoryPlane};
use super::*;
use crate::base::spec::Spec;
use crate::capture::{Capture, Input, SOURCE_BUFFERS};
use crate::media::frame::{Colour, Frame, Heap, Matrix, PixelFormat, Pool, Range, Size};
use crate::os::root::Root;
use crate::os::v4l2::abi;

fn settings(keys: &str) -> CameraSettings {
    CameraSettings::read(&mut Spec::parse(keys).unwrap()).unwrap()
}

fn camera(fake: &FakeCamera, keys: &str) -> CameraSource {
    CameraSource::new(fake.open(), &settings(keys), OnceLogger::default()).unwrap()
}

fn pool() -> Pool {
    Pool::new(Arc::new(Heap), SOURCE_BUFFERS + 3)
}

fn grey(bus: &str) -> FakeCamera {
    FakeCamera::new(bus, vec![mode(b"GREY", "8x4", &[30.0])])
}

/// Scripts one flat frame for each grey level.
fn play(fake: &FakeCamera, levels: impl IntoIterator<Item = u8>) {
    fake.state().script.extend(levels.into_iter().map(|level| ScriptStep::Frame(vec![level; 32])));
}

fn control((id, name): (u32, &str)) -> Control {
    Control { id, name: name.into(), min: 0, max: 9999, default: 0, is_64_bit: false }
}

/// Opens the camera, and returns what that logs.
fn logged_on_open(fake: &FakeCamera, keys: &str) -> String {
    let logger = OnceLogger::default();
    CameraSource::new(fake.open(), &settings(keys), logger.clone()).unwrap();
    logger.logged.lock().unwrap().join("\n")
}

/// Returns the next raw frame, and skips any reports that the camera is absent.
fn frame(source: &mut dyn Source, pool: &Pool) -> Frame {
    let start = Instant::now();
    loop {
        assert!(start.elapsed().as_secs() < 20, "no frame comes");
        if let Capture::Raw(frame) = source.next(pool).unwrap() {
            return frame;
        }
    }
}

#[test]
fn sixteen_bit_grey_is_read_by_its_upper_bytes() {
    let fake = FakeCamera::new("a", vec![mode(b"Y16 ", "4x2", &[30.0])]);
    fake.state().script.extend([ScriptStep::Frame((0..8).flat_map(|level| [99, level]).collect())]);
    let frame = frame(&mut camera(&fake, "format=y16"), &pool());
    let rows: Vec<_> = frame.layout.rows().map(|row| &frame.buffer[row]).collect();
    assert_eq!(rows, [[0, 1, 2, 3], [4, 5, 6, 7]]);
}

#[test]
fn keys_are_read_as_people_write_them_and_printed_back() {
    let plain = "/dev/video9,format=mjpeg,size=640x480,fps=7.5,io=mmap,frozen_after=0,ctrl.auto_gain=1,ctrl.hue=-16";
    let loose =
        "/dev/video9, Format=MJPG, size=640X480,fps=15/2,io=MMAP,frozen_after=Off,CTRL.Auto-Gain=on,ctrl.hue=−16";
    for text in [plain, loose] {
        assert_eq!(Input::parse(text).unwrap().to_string(), plain);
    }
    for (keys, advice) in [
        ("format=yuvy", "did you mean"),
        ("format=RG10", "csi://0"),
        ("fps=1/0", "from 0.01"),
        ("ctrl.gain=high", "whole number"),
        ("ctrl.=1", "lacks a name"),
        ("exposure=1", "ctrl.NAME"),
        ("frozen_after=-1", "seconds"),
    ] {
        let error = Input::parse(&format!("/dev/v4l/by-id/x,{keys}")).unwrap_err().to_string();
        assert!(error.contains(advice), "{error}");
    }
    assert!(is_camera("/dev/front-door") && !is_camera("/dev/null") && !is_camera("/dev/shm/missing.y4m"));
}

#[test]
fn the_default_is_the_largest_smooth_mode_and_a_wrong_one_lists_the_rest() {
    let webcam = [
        mode(b"YUYV", "640x480", &[15.0, 29.97]),
        mode(b"YUYV", "1920x1080", &[5.0]),
        mode(b"MJPG", "640x480", &[30.0]),
        mode(b"MJPG", "1920x1080", &[30.0, 60.0]),
        mode(b"MJPG", "3840x2160", &[10.0]),
        mode(b"H264", "3840x2160", &[30.0]),
        mode(b"GREY", "3840x2160", &[30.0]),
    ];
    let choose = |modes: &[_], keys| match modes::choose(modes, &settings(keys), None) {
        Ok(choice) => format!("{} {} {}", choice.fourcc, choice.size, choice.fps.unwrap()),
        Err(error) => error.to_string(),
    };
    assert_eq!(choose(&webcam, ""), "mjpeg 1920x1080 30");
    assert_eq!(choose(&webcam, "size=640x480"), "yuyv 640x480 29.97");
    assert_eq!(choose(&webcam, "format=yuyv,fps=30"), "yuyv 640x480 29.97");
    assert_eq!(choose(&webcam, "fps=5"), "yuyv 1920x1080 5");
    assert_eq!(
        choose(&webcam[..3], "format=nv12"),
        "the camera does not give format=nv12; it offers yuyv: 640x480 at 15/29.97 fps, 1920x1080 at 5 fps; \
         mjpeg: 640x480 at 30 fps"
    );
    assert!(choose(&[mode(b"RG10", "1920x1080", &[30.0])], "").contains("(RG10), which needs an image processor"));
}

#[test]
fn a_size_that_the_driver_changes_is_refused() {
    let fake =
        FakeCamera::new("", vec![modes::CameraMode { smallest: Some(Size::new(2, 2)), ..mode(b"GREY", "64x64", &[]) }]);
    let error = CameraSource::new(fake.open(), &settings("size=9x4"), OnceLogger::default()).err().unwrap().to_string();
    assert!(error.contains("chose grey 8x4") && error.contains("2x2 to 64x64"), "{error}");
}

#[test]
fn planes_follow_the_drivers_strides_and_offsets() {
    let format = |planes: &[(usize, usize)], colourspace| DriverFormat {
        fourcc: Fourcc(0),
        size: Size::new(8, 4),
        planes: planes.iter().map(|&(stride, len)| MemoryPlane { stride, len }).collect(),
        field: 0,
        colourspace,
        encoding: 0,
        quantisation: 0,
    };
    let planes = |format: DriverFormat, pixels, used: &[(usize, usize)]| {
        let layout =
            format.layout((pixels, format.size), &used.iter().map(|&(from, to)| from..to).collect::<Vec<_>>()).ok()?;
        assert_eq!(layout.siting, crate::media::frame::Siting::Centre, "as the kernel's documents have it");
        Some((layout.planes().iter().map(|plane| (plane.offset, plane.stride)).collect::<Vec<_>>(), layout.colour))
    };
    let (hd, together, apart) = (Colour::Ycc(Matrix::Bt709, Range::Limited), [(16, 96)], [(16, 80), (32, 64)]);
    assert_eq!(planes(format(&together, 3), PixelFormat::Nv12, &[(0, 96)]), Some((vec![(0, 16), (64, 16)], hd)));
    assert_eq!(
        planes(format(&together, 7), PixelFormat::Yuv420, &[(0, 96)]),
        Some((vec![(0, 16), (64, 8), (80, 8)], Colour::JFIF))
    );
    assert_eq!(
        planes(format(&apart, 8), PixelFormat::Nv12, &[(16, 80), (0, 64)]),
        Some((vec![(16, 16), (4096, 32)], Colour::VIDEO))
    );
    assert_eq!(planes(format(&apart, 8), PixelFormat::Nv12, &[(16, 80), (0, 63)]), None);
    assert_eq!(planes(format(&[], 8), PixelFormat::Nv12, &[]), None);
}

#[test]
fn the_driver_fills_the_pools_buffers_or_else_its_own_are_copied() {
    for refuses in ["", "allocate", "lend", "start"] {
        let (fake, pool) = (grey(""), pool());
        fake.state().refuses = refuses;
        play(&fake, 0..40);
        let logger = OnceLogger::default();
        let (mut source, mut kept) =
            (CameraSource::new(fake.open(), &settings(""), logger.clone()).unwrap(), Vec::new());
        for level in 0..40 {
            kept.insert(0, frame(&mut source, &pool));
            kept.truncate(2);
            assert_eq!(kept[0].buffer[..32], [level; 32]);
        }
        assert_eq!(logger.logged.lock().unwrap()[0].contains("no copy"), refuses.is_empty());
        assert!(fake.state().max_lent <= SOURCE_BUFFERS);
        assert!(fake.state().pinnings <= SOURCE_BUFFERS + 3);
        assert_eq!(camera(&fake, "io=userptr").next(&self::pool()).is_ok(), refuses.is_empty());
    }
}

/// Counts the buffers that are missing from a pool made by `pool`.
fn on_loan(pool: &Pool) -> usize {
    let free: Vec<_> = std::iter::from_fn(|| pool.take(4096, Duration::ZERO).unwrap()).collect();
    SOURCE_BUFFERS + 3 - free.len()
}

/// Logs each call that could stop the driver, with the number of buffers that are on loan during the call.
fn log_stops(fake: &FakeCamera, pool: &Pool) -> Arc<Mutex<Vec<(&'static str, usize)>>> {
    let (stops, pool) = (Arc::new(Mutex::new(Vec::new())), pool.clone());
    let log = stops.clone();
    fake.state().on_stop = Some(Box::new(move |call| log.lock().unwrap().push((call, on_loan(&pool)))));
    stops
}

#[test]
fn lent_buffers_return_only_after_the_driver_has_stopped_and_never_if_it_may_not_have() {
    let (stream_off, close) = (("stream_off", SOURCE_BUFFERS), ("close", SOURCE_BUFFERS));
    for (fault, is_shared, calls, leaked) in [
        (None, false, vec![stream_off], 0),
        (None, true, vec![stream_off], 0),
        (Some(libc::ENODEV), false, vec![stream_off, close], 0),
        (Some(libc::ENODEV), true, vec![stream_off, close], SOURCE_BUFFERS),
    ] {
        let (fake, pool) = (grey(""), pool());
        let (stops, mut source) = (log_stops(&fake, &pool), camera(&fake, ""));
        fake.state().script.extend(fault.map(ScriptStep::Fault));
        fake.state().stream_off_fault = fault;
        fake.state().is_shared = is_shared;
        assert_eq!(source.next(&pool).is_err(), fault.is_some());
        drop(source);
        assert_eq!((stops.lock().unwrap().clone(), on_loan(&pool)), (calls, leaked));
    }
}

#[test]
fn refused_buffers_stay_lent_until_the_driver_has_stopped() {
    for (refuses, lent) in [("lend", 1), ("start", SOURCE_BUFFERS)] {
        for fault in [None, Some(libc::ENODEV)] {
            let (fake, pool) = (grey(""), pool());
            let (stops, mut source) = (log_stops(&fake, &pool), camera(&fake, ""));
            fake.state().refuses = refuses;
            fake.state().stream_off_fault = fault;
            // The fall-back to the driver's own memory has to stop the stream first.
            assert_eq!(source.next(&pool).is_err(), fault.is_some());
            assert_eq!(*stops.lock().unwrap(), [("stream_off", lent)]);
            assert_eq!(on_loan(&pool), if fault.is_some() { lent } else { 0 });
            drop(source);
            assert_eq!(on_loan(&pool), 0);
        }
    }
}

#[test]
fn bad_and_unwanted_frames_give_their_buffers_back() {
    for keys in ["io=userptr", "io=mmap"] {
        let (fake, pool) = (grey(""), pool());
        let mut source = camera(&fake, keys);
        for level in 0..20 {
            fake.state().script.extend([ScriptStep::Damaged, ScriptStep::Frame(vec![0; 31])]);
            play(&fake, [100, level]);
            assert!((0..2).all(|_| matches!(source.next(&pool), Ok(Capture::Bad(_)))));
            assert!(matches!(source.skip(&pool), Ok(Capture::Skipped)));
            assert_eq!(frame(&mut source, &pool).buffer[0], level);
        }
    }
}

#[test]
fn mjpeg_is_cut_out_of_what_cheap_cameras_send() {
    let mut jpeg = Vec::new();
    let picture = image::RgbImage::from_fn(32, 16, |x, y| image::Rgb([8 * x as u8, 16 * y as u8, 90]));
    image::codecs::jpeg::JpegEncoder::new(&mut jpeg).encode_image(&picture).unwrap();
    let mut tableless = jpeg.clone();
    while let Some(at) = memchr::memmem::find(&tableless, b"\xff\xc4") {
        tableless.drain(at..at + 2 + usize::from(tableless[at + 3]));
    }
    let (fake, pool) = (FakeCamera::new("", vec![mode(b"MJPG", "32x16", &[30.0])]), pool());
    let mut source = camera(&fake, "");
    for (sent, expected) in [
        ([&jpeg[..], &[0; 999]].concat(), Some(&jpeg)),
        (jpeg[..jpeg.len() - 20].to_vec(), None),
        ([&jpeg[..], b"\xff\xd9junk\xff\xd8"].concat(), Some(&jpeg)),
        (Vec::new(), None),
        (vec![0x55; 500], None),
        (jpeg[100..].to_vec(), None),
        (tableless.clone(), Some(&tableless)),
    ] {
        fake.state().script.push_back(ScriptStep::Frame(sent));
        match source.next(&pool).unwrap() {
            Capture::Packet(found) => assert_eq!(Some(&found.to_vec()), expected),
            other => assert!(matches!(other, Capture::Bad(_)) && expected.is_none()),
        }
    }
}

#[test]
fn tegras_controls_and_the_users_are_set_before_the_format_is_read_back() {
    let fake = FakeCamera::new("", vec![mode(b"UYVY", "848x2", &[30.0])]);
    let names = [
        (1, "exposure"),
        (2, "manual"),
        (3, "gain"),
        (4, "override_enable"),
        (BYPASS_MODE, "bypass_mode"),
        (PREFERRED_STRIDE, "preferred_stride"),
    ];
    fake.state().controls = names.map(control).into();
    fake.state().locked = Some((1, 2));
    fake.state().script.push_back(ScriptStep::Frame(vec![0; 2 * 1728]));
    let (keys, logger) = ("ctrl.exposure=0x10,ctrl.manual=on,ctrl.gain=10000,ctrl.gian=1", OnceLogger::default());
    let mut source = CameraSource::new(fake.open(), &settings(keys), logger.clone()).unwrap();
    assert_eq!(frame(&mut source, &pool()).layout.planes()[0].stride, 1728);
    assert_eq!(fake.state().values, [(1, 16), (2, 1), (4, 1), (BYPASS_MODE, 0), (PREFERRED_STRIDE, 1728)].into());
    let logged = logger.logged.lock().unwrap().join("\n");
    assert!(logged.contains("not from 0 to 9999") && logged.contains("did you mean `gain`"), "{logged}");
}

#[test]
fn a_sensor_mode_is_in_place_when_the_format_is_set_and_the_rate_outlasts_that() {
    let fake = FakeCamera::new("", vec![mode(b"GREY", "8x4", &[15.0, 30.0])]);
    fake.state().controls = vec![control((1, "sensor_mode"))];
    fake.state().rate = Some(30.0);
    assert_eq!(logged_on_open(&fake, "fps=15,ctrl.sensor_mode=2"), "");
    let state = fake.state();
    assert_eq!((state.values_at_format.get(&1), state.rate), (Some(&2), Some(15.0)));
}

#[test]
fn a_rate_that_was_asked_for_and_is_not_confirmed_gives_a_warning() {
    let fake = grey("");
    assert!(logged_on_open(&fake, "fps=30").contains("does not confirm fps=30"));
    assert_eq!(logged_on_open(&fake, ""), "");
}

#[test]
fn fields_that_are_not_woven_give_a_warning() {
    let fake = grey("");
    for (field, words) in [(abi::FIELD_ALTERNATE, "half the height"), (abi::FIELD_SEQ_TB, "one above the other")] {
        fake.state().field = field;
        assert!(logged_on_open(&fake, "").contains(words));
    }
}

#[test]
fn a_button_takes_a_one() {
    let button = abi::ControlQuery { kind: abi::CTRL_TYPE_BUTTON, ..bytemuck::Zeroable::zeroed() };
    assert_eq!(node::settable(&button).map(|control| control.min..=control.max), Some(0..=1));
}

#[test]
fn a_wrong_media_pipeline_is_not_blamed_on_our_memory() {
    for code in [libc::EPIPE, libc::ENOLINK] {
        let fake = grey("");
        fake.state().start_fault = Some(code);
        assert!(camera(&fake, "io=userptr").next(&pool()).err().unwrap().to_string().contains("media-ctl"));
    }
}

#[test]
fn what_stands_before_the_picture_is_no_part_of_it() {
    for io in ["mmap", "userptr"] {
        let (fake, pool) = (grey(""), pool());
        fake.state().data_offset = 4;
        fake.state().script.extend((0..3).map(|count| ScriptStep::Frame([&[count; 4][..], &[7; 32]].concat())));
        let mut source = camera(&fake, &format!("io={io},frozen_after=0.1"));
        for _ in 0..2 {
            let frame = frame(&mut source, &pool);
            assert!(frame.layout.rows().all(|row| frame.buffer[row] == [7; 8]));
        }
        std::thread::sleep(Duration::from_millis(260));
        assert!(matches!(source.next(&pool), Ok(Capture::Absent(_))), "a counter hides a frozen picture");
    }
}

#[test]
fn the_drivers_time_counts_only_if_it_is_sane() {
    let (fake, pool) = (grey(""), pool());
    let mut source = camera(&fake, "");
    let mut age = |time| {
        fake.state().time = time;
        play(&fake, [0]);
        frame(&mut source, &pool).captured.map(|captured| captured.monotonic.elapsed())
    };
    let (now, ms) = (|| DriverClock::of("").now(), Duration::from_millis);
    assert!((0..5).find_map(|_| age(now() - ms(40))).unwrap() >= ms(40));
    assert_eq!((age(Duration::ZERO), age(now() + ms(60_000))), (None, None));
}

#[test]
fn a_frozen_picture_is_reported_until_it_moves() {
    let (fake, pool) = (grey(""), pool());
    let mut source = camera(&fake, "frozen_after=0.1");
    play(&fake, [1, 1, 1, 1, 2]);
    assert!((0..2).all(|_| matches!(source.next(&pool), Ok(Capture::Raw(_)))));
    std::thread::sleep(Duration::from_millis(260));
    assert!(matches!(source.skip(&pool), Ok(Capture::Absent(cause)) if cause.to_string().contains("frozen")));
    assert!(matches!(source.next(&pool), Ok(Capture::Absent(_))));
    assert!(matches!(source.next(&pool), Ok(Capture::Raw(_))));
}

#[test]
fn a_camera_is_followed_to_another_number_and_size_and_not_taken_for_its_twin() {
    let (ours, twin, nodes, pool) = (grey("usb-1"), grey("usb-2"), FakeNodes::default(), pool());
    let mut source = open_among(nodes.clone(), Path::new("/dev/video0"), &settings(""));
    let absent = |source: &mut dyn Source, words| {
        (0..50).any(|_| matches!(source.next(&pool), Ok(Capture::Absent(cause)) if cause.to_string().contains(words)))
    };
    assert!(absent(&mut source, "not connected"));
    play(&ours, [1]);
    play(&twin, [99]);
    nodes.plug(&[("/dev/video0", &ours), ("/dev/video2", &twin)]);
    assert_eq!(frame(&mut source, &pool).buffer[0], 1);

    ours.state().script.push_back(ScriptStep::Fault(libc::ENODEV));
    nodes.plug(&[("/dev/video0", &twin)]);
    assert!(absent(&mut source, "usb-2 has taken its number"));
    ours.state().modes = vec![mode(b"GREY", "4x8", &[30.0])];
    play(&ours, [2]);
    nodes.plug(&[("/dev/video0", &twin), ("/dev/video4", &ours)]);
    let back = frame(&mut source, &pool);
    assert_eq!((back.buffer[0], back.layout.size), (2, Size::new(4, 8)));

    let (spare, mut finder) = (grey("usb-3"), CameraFinder::new(Path::new("/dev/video0")));
    finder.open(&nodes).unwrap();
    nodes.plug(&[("/dev/video0", &spare)]);
    assert_eq!(finder.open(&nodes).unwrap().0.identity().bus, "usb-3");
}

#[test]
fn cameras_are_listed_by_their_stable_names() {
    let (folder, nodes) = (tempfile::tempdir().unwrap(), FakeNodes::default());
    std::fs::create_dir_all(folder.path().join("dev/v4l/by-id")).unwrap();
    std::fs::write(folder.path().join("dev/video0"), "").unwrap();
    std::os::unix::fs::symlink("../../video0", folder.path().join("dev/v4l/by-id/usb-a")).unwrap();
    nodes.plug(&[("/dev/video0", &grey("")), ("/dev/video1", &FakeCamera::new("", vec![mode(b"RG12", "8x8", &[])]))]);
    let listed = list::list_among(&nodes, &Root::at(folder.path()));
    assert_eq!(listed[0].json()["input"], "/dev/v4l/by-id/usb-a,format=grey,size=8x4,fps=30");
    assert!(listed[1].needs_image_processor() && listed[1].json()["problem"].as_str().unwrap().contains("csi://0"));
}
