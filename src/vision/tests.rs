//! Tests lenses, views and streams of files. `tests/cli/library.rs` has those that need the command or a camera.

use std::path::PathBuf;

use super::{ErrorKind, Lens, Mount, OpenOptions, Picture, Target, View, internal};
use crate::backend::Job;
use crate::media::frame::{Layout, PixelFormat, Size};
use crate::media::picture::Encoding;
use crate::testing::outside::need;
use crate::testing::pictures::{psnr, scene};
use crate::testing::reference;

const FRAME: Size = Size::new(96, 96);
const LENS: &str = "equidistant,fov=190";

fn source_frame(index: u64) -> crate::media::frame::Frame {
    scene(Layout::packed(PixelFormat::Yuv420, FRAME), index)
}

/// Writes a clip of `source_frame`s, at 25 a second.
fn clip(frames: u64) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let mut bytes = b"YUV4MPEG2 W96 H96 F25:1 C420jpeg XCOLORRANGE=FULL\n".to_vec();
    (0..frames).for_each(|index| bytes.extend([b"FRAME\n", &*source_frame(index).buffer].concat()));
    let path = folder.path().join("clip.y4m");
    std::fs::write(&path, bytes).unwrap();
    (folder, path)
}

fn has_gpu() -> bool {
    need("gpu", Target::Cuda(0).open_gpu().ok()).is_some()
}

fn options(target: Target, view: View) -> OpenOptions {
    OpenOptions::new().lens(LENS.parse().unwrap()).target(target).view("door", view.size([48, 32]))
}

#[test]
fn an_equidistant_lens_puts_a_ray_at_a_radius_that_follows_its_angle() {
    let (lens, mut random) = (Lens::parse("equidistant,fov=200").unwrap(), fastrand::Rng::with_seed(21));
    for side in [1000, 300, 1000].repeat(20) {
        let (angle, azimuth) = (random.f64() * 99f64.to_radians(), random.f64() * std::f64::consts::TAU);
        let ray = [angle.sin() * azimuth.cos(), angle.sin() * azimuth.sin(), angle.cos()];
        let (radius, centre) = (angle.to_degrees() * f64::from(side) / 200.0, f64::from(side - 1) / 2.0);
        let [x, y] = lens.project(ray.map(|part| part * 1e200), [side; 2]).unwrap().unwrap();
        assert!((x - centre - radius * azimuth.cos()).hypot(y - centre - radius * azimuth.sin()) < 1e-9);
        let back = lens.unproject([x, y], [side; 2]).unwrap().unwrap();
        assert!(back.iter().zip(ray).all(|(back, ray)| (back - ray).abs() < 1e-6));
    }
    for ray in [[0.0, 0.0, -1.0], [0.0; 3], [f64::NAN, 0.0, 1.0]] {
        assert_eq!(lens.project(ray, [100; 2]).unwrap(), None);
    }
    for point in [[0.0; 2], [f64::NAN, 50.0]] {
        assert_eq!(lens.unproject(point, [100; 2]).unwrap(), None);
    }
}

#[test]
fn each_fault_has_its_kind() {
    use ErrorKind::{Input, InvalidArgument, NoGpu, NotFound};
    let ((folder, clip), cpu) = (clip(1), || OpenOptions::new().target(Target::Cpu));
    let junk = folder.path().join("junk.jpg");
    std::fs::write(&junk, "no picture").unwrap();
    let first = |options: OpenOptions, input: &PathBuf| options.open(input)?.next().unwrap().map(drop);
    let with_view = |spec: &str| first(cpu().view("a", spec.parse()?), &clip);
    let faults = [
        (Lens::parse("equidistnt").map(drop), InvalidArgument, "equidistant"),
        (Lens::parse("absent.yaml,camera=1").map(drop), NotFound, "absent.yaml"),
        (Lens::from_file("kb").map(drop), NotFound, "kb"),
        (Lens::from_file(&junk).map(drop), InvalidArgument, "junk.jpg"),
        (Lens::parse("auto").unwrap().project([0.0, 0.0, 1.0], [9; 2]).map(drop), InvalidArgument, "picture"),
        (Lens::parse(LENS).unwrap().project([0.0, 0.0, 1.0], [0, 9]).map(drop), InvalidArgument, "empty"),
        (Mount::parse("roof").map(drop), InvalidArgument, "ceiling"),
        (with_view("ptich=3"), InvalidArgument, "pitch"),
        (with_view("bitrate=2M"), InvalidArgument, "service"),
        (with_view("projection=ground"), InvalidArgument, "height"),
        (with_view("color=@absent.txt"), NotFound, "absent.txt"),
        (first(cpu().view("a", View::new()).view("A", View::new()), &clip), InvalidArgument, "two views"),
        (first(cpu(), &"absent.mp4".into()), NotFound, "absent.mp4"),
        (first(cpu(), &junk), Input, "junk.jpg"),
        (first(cpu().target(Target::Cuda(999)), &clip), NoGpu, ""),
        (first(internal::on_device(cpu()), &clip), InvalidArgument, "GPU"),
    ];
    for (result, kind, words) in faults {
        let error = result.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?} is not {kind:?}: {words}");
    }
}

#[test]
fn a_file_gives_every_frame_as_the_reference_draws_it_and_steering_applies_to_the_next() {
    let (_folder, clip) = clip(4);
    let camera = Lens::parse(LENS).unwrap().camera(FRAME).unwrap();
    for target in [Target::Cpu].into_iter().chain(has_gpu().then_some(Target::Cuda(0))) {
        let mut stream = options(target, View::new().fov(70.0)).open(&clip).unwrap();
        let mut frames = Vec::new();
        for yaw in [0.0, 10.0, 20.0, 30.0] {
            stream.steer("door", &View::new().yaw(yaw)).unwrap();
            assert!(stream.steer("door", &View::new().yaw(1.0).fov(500.0)).is_err());
            frames.push((yaw, stream.next().unwrap().unwrap()));
        }
        assert!(stream.next().is_none() && stream.next().is_none() && !stream.is_live());
        drop(stream);
        for (index, (yaw, frame)) in (0..).zip(frames) {
            assert_eq!((frame.index(), frame.skipped(), frame.wall_time()), (index, 0, None));
            assert!((frame.time() - index as f64 / 25.0).abs() < 1e-9);
            assert!((frame.locate("door", [23.5, 15.5]).unwrap().yaw - yaw).abs() < 1e-9);
            let view = View::new().fov(70.0).yaw(yaw).size([48, 32]).resolve(Mount::default()).unwrap();
            let job = Job { mapping: view.mapping(Mount::default().0, &camera), encoding: Encoding::Rgb };
            let quality = psnr(frame.view("door").unwrap().rgb(), &reference::render(&source_frame(index), &job));
            assert!(quality > 42.0, "{target:?}, frame {index}: {quality} dB");
        }
    }
}

#[test]
fn a_view_whose_loops_fail_costs_one_frame_and_can_be_mended() {
    let (_folder, clip) = clip(4);
    let mut stream = options(Target::Cpu, View::new()).open(&clip).unwrap();
    assert_eq!(stream.next().unwrap().unwrap().index(), 0);
    // The first exceeds the limit on iterations. The second stays within it, but would take hours.
    let slow = "s = 0; for i in range(1000000) { s += sin(i*x + y) } s";
    for (color, size, words) in [("while 1 { pass } r", [4, 4], "limit of"), (slow, [1024, 1024], "limit of 2s")] {
        stream.steer("door", &View::new().size(size).set("color", color)).unwrap();
        let error = stream.next().unwrap().unwrap_err().to_string();
        assert!(error.contains("view door") && error.contains(words), "{error}");
    }
    stream.steer("door", &View::new().size([4, 4]).set("color", "1")).unwrap();
    let frame = stream.next().unwrap().unwrap();
    assert_eq!((frame.index(), frame.skipped(), frame.view("door").unwrap().rgb()), (3, 2, &[255; 48][..]));
}

#[test]
fn an_unknown_key_is_answered_only_with_keys_that_the_library_takes() {
    let ((_folder, clip), wrong) = (clip(1), View::new().set("bitrat", 1));
    let steered = options(Target::Cpu, View::new()).open(&clip).unwrap().steer("door", &wrong);
    for error in [steered.unwrap_err(), options(Target::Cpu, wrong).open(&clip).unwrap_err()] {
        let error = error.to_string();
        assert!(error.contains("yaw") && !error.contains("bitrate") && !error.contains("tour"), "{error}");
    }
}

#[test]
fn a_caller_may_keep_more_pictures_than_a_backend_has_buffers() {
    let (_folder, clip) = clip(13);
    let view = |options: OpenOptions, index| options.view(format!("v{index}"), View::new().fov(5.0).size([4, 4]));
    let options = (0..64).fold(OpenOptions::new().lens(LENS.parse().unwrap()).target(Target::Cpu), view);
    let kept: Vec<_> = options.open(&clip).unwrap().map(Result::unwrap).collect();
    assert_eq!(kept.len(), 13);
    for (kept, fresh) in kept.iter().zip(options.open(&clip).unwrap()) {
        assert!(kept.views().zip(fresh.unwrap().views()).all(|(kept, fresh)| kept.1.rgb() == fresh.1.rgb()));
    }
}

#[test]
fn views_on_the_device_have_the_bytes_of_those_on_the_host_and_reuse_their_memory() {
    if !has_gpu() {
        return;
    }
    let (_folder, clip) = clip(4);
    let mut keys = vec!["yaw=20", "levels=auto,label=door"];
    // The simulated Xavier runs only the prebuilt kernels.
    if std::env::var_os("WARPLINE_TEST_SIMULATOR").is_none() {
        keys.extend(["color=1 - r", "color=rgb(b, g, r)", "map=source(x + 3, y)"]);
    }
    for keys in keys {
        let options = options(Target::Cuda(0), keys.parse().unwrap());
        let mut addresses = Vec::new();
        for (host, device) in options.open(&clip).unwrap().zip(internal::on_device(options).open(&clip).unwrap()) {
            let [host, mut device]: [Picture; 2] = [host, device].map(|frame| frame.unwrap().into_pictures().remove(0));
            assert!(device.rgb().is_empty() && internal::device_address(&host).is_none());
            addresses.push(internal::device_address(&device).unwrap());
            device.buffer.fetch().unwrap();
            assert_eq!(device.rgb(), host.rgb(), "{keys}");
        }
        assert_eq!(addresses, [addresses[0]; 4]);
    }
}
