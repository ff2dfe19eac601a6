//! Tests the H.264 encoder against ffmpeg's and OpenH264's decoders, which must reproduce its reconstruction bit for bit.

use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::kernels::EncodeSteps;
use super::level::in_macroblocks;
use super::params::MACROBLOCK_BYTES;
use super::plan::PicturePlan;
use super::{BatchEncoder, EncodeJob, StreamEncoder};
use crate::backend::gpu::GpuBackend;
use crate::backend::gpu::device_frame::{DeviceFrame, DeviceFrameAllocator};
use crate::backend::gpu::driver::Stream;
use crate::backend::gpu::tests::gpu;
use crate::media::frame::{Pool, Size};
use crate::media::h264::encoder::H264Settings;
use crate::media::picture::{Encoding, Picture};
use crate::testing::outside::{ffmpeg, gstreamer};
use crate::testing::pictures::psnr;

/// Gives the sample at a position in luma pixels, for a plane and a picture's number.
type Painter = Box<dyn FnMut(f64, f64, usize, u32) -> f64>;

/// One stream under test. Its pictures are kept as planar 4:2:0.
struct TestStream {
    size: Size,
    settings: H264Settings,
    painter: Painter,
    /// Changes each picture's plan before its first attempt.
    adjust: Box<dyn Fn(&mut PicturePlan)>,
    requested_keyframe: Option<u32>,
    sources: Vec<Vec<u8>>,
    reconstructions: Vec<Vec<u8>>,
    units: Vec<Vec<u8>>,
    plans: Vec<PicturePlan>,
}

impl TestStream {
    fn new(width: u32, height: u32, bitrate: u32, painter: impl FnMut(f64, f64, usize, u32) -> f64 + 'static) -> Self {
        Self {
            size: Size::new(width, height),
            settings: H264Settings { bitrate: Some(bitrate), ..H264Settings::default() },
            painter: Box::new(painter),
            adjust: Box::new(|_| ()),
            requested_keyframe: None,
            sources: Vec::new(),
            reconstructions: Vec::new(),
            units: Vec::new(),
            plans: Vec::new(),
        }
    }

    fn with_keyframe_every(mut self, pictures: u32) -> Self {
        self.settings.keyframe_interval = Duration::from_secs(pictures.into()) / 30;
        self
    }

    fn with_qp(self, qp: u8) -> Self {
        let adjust =
            move |plan: &mut PicturePlan| (plan.qp, plan.still_qp, plan.change_qp, plan.lambda) = (qp, qp, qp, 0.1);
        Self { adjust: Box::new(adjust), ..self }
    }

    /// Paints the next picture, and returns it as NV12.
    fn paint(&mut self, number: u32) -> Vec<u8> {
        let mut planar = Vec::new();
        for (plane, step) in [1, 2, 2].into_iter().enumerate() {
            for y in (0..self.size.height).step_by(step) {
                let row = (0..self.size.width).step_by(step);
                planar.extend(row.map(|x| (self.painter)(x.into(), y.into(), plane, number).round() as u8));
            }
        }
        let (luma, chroma) = planar.split_at(self.size.pixels());
        let (blue, red) = chroma.split_at(chroma.len() / 2);
        let nv12 = luma.iter().chain(blue.iter().zip(red).flat_map(|(blue, red)| [blue, red])).copied().collect();
        self.sources.push(planar);
        nv12
    }

    /// Returns the reconstruction in the encoder's memory, cropped.
    fn reconstruction_in(&self, memory: &[u8]) -> Vec<u8> {
        let (columns, mut planar) = (in_macroblocks(self.size).width, Vec::new());
        for (start, side) in [(0, 16), (256, 8), (320, 8)] {
            for y in 0..self.size.height * side / 16 {
                let at = |x| (y / side * columns + x / side) * MACROBLOCK_BYTES + start + y % side * side + x % side;
                planar.extend((0..self.size.width * side / 16).map(|x| memory[at(x) as usize]));
            }
        }
        planar
    }

    fn psnr(&self, number: usize) -> f64 {
        psnr(&self.reconstructions[number], &self.sources[number])
    }

    fn bits(&self) -> f64 {
        8.0 * self.units.concat().len() as f64
    }

    fn keyframes(&self) -> Vec<usize> {
        (0..self.plans.len()).filter(|number| self.plans[*number].is_key).collect()
    }

    /// Runs a decoder on the stream's file, and returns its standard output and error.
    fn decode(&self, mut program: Command, arguments: &str) -> (Vec<u8>, String) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&self.units.concat()).unwrap();
        let path = file.path().to_str().unwrap();
        let output = program.args(arguments.split(' ').map(|word| word.replace("FILE", path))).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{said}");
        (output.stdout, said)
    }

    fn assert_decodes_to(&self, (decoded, said): (Vec<u8>, String)) {
        let pictures: Vec<_> = decoded.chunks(self.sources[0].len()).collect();
        assert_eq!((said.as_str(), pictures.len()), ("", self.sources.len()), "{}", self.size);
        let wrong = pictures.iter().zip(&self.reconstructions).position(|(decoded, ours)| decoded != ours);
        assert_eq!(wrong.map(|number| (number, self.plans[number])), None, "{} differs", self.size);
    }
}

/// Encodes the streams together at 30 pictures a second, and has ffmpeg check each of them.
fn encode<const N: usize>(mut streams: [TestStream; N], pictures: u32) -> Option<[TestStream; N]> {
    let gpu = gpu()?;
    let mut encoder = BatchEncoder::new(&gpu.renderer.device, &gpu.renderer.kernels.module).unwrap();
    let mut copies = Stream::new(&gpu.renderer.device).unwrap();
    let new_encoder = |test: &TestStream| StreamEncoder::new(&gpu.renderer.device, &test.settings, test.size, 30.0);
    let mut states: Vec<_> = streams.iter().map(|test| Box::new(new_encoder(test).unwrap())).collect();
    for number in 0..pictures {
        let time = Duration::from_secs(number.into()) / 30;
        let job = |(test, mut stream): (&mut TestStream, Box<StreamEncoder>)| {
            if test.requested_keyframe == Some(number) {
                stream.request_keyframe();
            }
            stream.begin_picture(test.size, time).unwrap();
            (test.adjust)(&mut stream.plan);
            EncodeJob { stream, picture: upload(&gpu, test.size, &test.paint(number)), time }
        };
        let mut jobs: Vec<_> = streams.iter_mut().zip(states).map(job).collect();
        encoder.finish_pictures(&mut jobs).unwrap();
        for (test, job) in streams.iter_mut().zip(&mut jobs) {
            let mut nals = Vec::new();
            assert_eq!(job.stream.append_nals(&mut nals), job.stream.plan.is_key);
            test.units.push(nals.iter().flat_map(|nal| [&[0, 0, 0, 1], &nal[..]].concat()).collect());
            test.plans.push(job.stream.plan);
            test.reconstructions.push(test.reconstruction_in(&deblocked_memory(&mut encoder, &mut copies, job)));
        }
        states = jobs.into_iter().map(|job| job.stream).collect();
    }
    for test in &streams {
        let arguments = "-v error -err_detect explode -f h264 -i FILE -vsync 0 -f rawvideo -";
        test.assert_decodes_to(test.decode(ffmpeg()?, arguments));
    }
    Some(streams)
}

fn upload(gpu: &GpuBackend, size: Size, nv12: &[u8]) -> Arc<Picture> {
    let pool = Pool::new(Arc::new(DeviceFrameAllocator { device: gpu.renderer.device.clone(), purpose: "a test" }), 1);
    let mut buffer = pool.take(nv12.len(), Duration::ZERO).unwrap().unwrap();
    buffer.memory_as::<DeviceFrame>().unwrap().upload(nv12).unwrap();
    Arc::new(Picture::new(size, Encoding::DeviceNv12, buffer, nv12.len()))
}

/// Returns the stream's macroblocks after deblocking, and puts them back as they were for the next picture.
fn deblocked_memory(encoder: &mut BatchEncoder, copies: &mut Stream, job: &mut EncodeJob) -> Vec<u8> {
    let len = in_macroblocks(job.picture.size).pixels() * MACROBLOCK_BYTES as usize;
    let (mut before, mut after) = (vec![0; len], vec![0; len]);
    let saved = copies.run(|work| {
        let span = work.lend_device(&mut job.stream.memory);
        work.download(span, &mut before)
    });
    job.stream.steps = EncodeSteps { deblocks: true, ..EncodeSteps::default() };
    encoder.launch_pending(std::slice::from_mut(job)).unwrap();
    let restored = copies.run(|work| {
        let span = work.lend_device(&mut job.stream.memory);
        work.download(span, &mut after)?;
        work.upload(&before, span)
    });
    saved.and(restored).unwrap();
    after
}

/// A scene with smooth parts, fine texture, and sharp edges in every direction.
fn landscape(x: f64, y: f64, plane: usize) -> f64 {
    let shift = 1.7 * plane as f64;
    let smooth = 40.0 * (x / 23.0 + shift).sin() * (y / 17.0).cos();
    let texture = 18.0 * (0.9 * x + 3.0 * (y / 5.0).sin()).sin() * (x / 31.0 - y / 13.0).sin().max(0.0);
    let rings = 30.0 * (6.0 * ((x - 50.0).hypot(y - 30.0) / 4.0 + shift).sin()).tanh();
    128.0 + (smooth + texture + rings) * if plane == 0 { 1.0 } else { 0.5 }
}

/// A fixed camera with noise, in front of which something walks.
fn street(noise: f64) -> impl FnMut(f64, f64, usize, u32) -> f64 {
    let mut random = Rng::with_seed(1);
    move |x, y, plane, number| {
        let (across, down) = (x - 2.25 * f64::from(number), y - 0.5 * f64::from(number));
        let is_walker = (4.0..24.0).contains(&across) && (6.0..34.0).contains(&down);
        let sample = if is_walker { 255.0 - landscape(down, across, plane) } else { landscape(x, y, plane) };
        sample + noise * 2.0 * (random.f64() + random.f64() + random.f64() - 1.5)
    }
}

/// The same street with the same noise, after the walker has left.
fn empty_street(noise: f64) -> impl FnMut(f64, f64, usize, u32) -> f64 {
    let mut street = street(noise);
    move |x, y, plane, _| street(x, y, plane, 1000)
}

/// A view that pans by this many pixels in each picture, and slowly zooms.
fn pan(right: f64, down: f64) -> impl FnMut(f64, f64, usize, u32) -> f64 {
    move |x, y, plane, number| {
        let (time, zoom) = (f64::from(number), 1.0 - 0.004 * f64::from(number));
        landscape(zoom * x + right * time, zoom * y + down * time, plane)
    }
}

fn noise(seed: u64, sample: fn(&mut Rng) -> u8) -> impl FnMut(f64, f64, usize, u32) -> f64 {
    let mut random = Rng::with_seed(seed);
    move |_, _, _, _| sample(&mut random).into()
}

#[test]
fn every_shape_decodes_to_the_reconstruction() {
    let sizes = [(16, 16), (18, 16), (16, 34), (80, 48), (110, 70), (530, 18), (18, 530)];
    let streams = sizes
        .map(|(width, height)| TestStream::new(width, height, 20 * width * height, street(1.0)).with_keyframe_every(6));
    for test in encode(streams, 8).into_iter().flatten() {
        assert_eq!(test.keyframes(), [0, 6]);
        assert!((0..8).all(|number| test.psnr(number) > 25.0), "{}", test.size);
    }
}

#[test]
fn the_longest_sides_decode_to_the_reconstruction() {
    encode([(4096, 16), (16, 4096)].map(|(width, height)| TestStream::new(width, height, 900_000, pan(1.25, -0.5))), 4);
}

#[test]
fn every_qp_decodes_to_the_reconstruction() {
    // There are more streams than one launch takes.
    let stream = |qp| TestStream::new(48, 48, 50_000_000, street(2.0)).with_keyframe_every(4).with_qp(qp as u8);
    let Some(streams) = encode::<52>(std::array::from_fn(stream), 7) else { return };
    assert!(streams.iter().zip(0..).all(|(test, qp)| test.plans[1..].iter().any(|plan| plan.qp == qp) || qp < 8));
    let quality: Vec<_> = streams.iter().skip(9).step_by(6).map(|test| test.psnr(1)).collect();
    assert!(quality.is_sorted_by(|finer, coarser| finer > coarser) && quality[0] > 45.0, "{quality:?}");
}

#[test]
fn noise_flat_pictures_and_scene_cuts_decode_to_the_reconstruction() {
    let streams = [0, 51].map(|qp| {
        let painters: [Painter; 5] = [
            Box::new(noise(1, |random| random.u8(..))),
            Box::new(noise(2, |random| 255 * random.u8(..2))),
            Box::new(|_, _, _, number| [0.0, 255.0, 255.0, 128.0, 0.0][number as usize % 5]),
            Box::new(|x, y, _, number| 255.0 * f64::from((x as u32 / 16 + y as u32 / 16 + number) % 2)),
            Box::new(|x, y, plane, number| landscape(x + 300.0 * f64::from(number / 3), y, plane)),
        ];
        encode(painters.map(|painter| TestStream::new(64, 48, 500_000_000, painter).with_qp(qp)), 8)
    });
    let [Some([noise, _, flat, _, cuts]), Some(_)] = streams else { return };
    // At QP 0, noise would exceed the bits that a macroblock may have.
    assert!(noise.plans.iter().all(|plan| plan.qp > 0) && noise.units.iter().all(|unit| unit.len() < 12 * 400));
    assert!(flat.plans[1].qp == 0 && flat.psnr(2) > 50.0 && cuts.psnr(3) > 50.0);
    assert_eq!(cuts.keyframes(), [0]);
}

#[test]
fn a_picture_that_outgrows_its_buffer_is_coded_again_whole() {
    let Some([test]) = encode([TestStream::new(160, 96, 500_000_000, noise(1, |random| random.u8(..)))], 2) else {
        return;
    };
    assert!(test.units[0].len() > 2 * test.size.pixels() / 3 && test.psnr(0) > 35.0);
}

#[test]
fn the_search_follows_a_steered_view_in_any_direction() {
    let moves = [(0.25, 0.75), (-3.5, 1.25), (6.75, -5.5), (-21.0, 0.0)];
    let streams = moves.map(|(right, down)| TestStream::new(208, 80, 50_000_000, pan(right, down)).with_qp(26));
    for (test, speed) in encode(streams, 10).into_iter().flatten().zip(moves) {
        let inter_bytes = test.units[4..].concat().len() / 6;
        let intra_bytes = 208 * 80 / 5;
        assert!(
            inter_bytes < intra_bytes / 3 && test.psnr(9) > 35.0,
            "{speed:?}: {inter_bytes} bytes, {} dB",
            test.psnr(9)
        );
        assert!(test.plans.iter().any(|plan| !plan.is_reference), "{speed:?}");
    }
}

#[test]
fn a_fixed_camera_keeps_to_its_bitrate_and_a_still_one_spends_less() {
    let mut asked = TestStream::new(32, 32, 50_000, street(0.0));
    asked.requested_keyframe = Some(7);
    let streams =
        [TestStream::new(96, 64, 60_000, street(1.0)), TestStream::new(96, 64, 60_000, empty_street(1.0)), asked];
    let Some([busy, still, asked]) = encode(streams, 60) else { return };
    assert!((0.85..1.15).contains(&(busy.bits() / 120_000.0)), "{}", busy.bits());
    let second_interval = 8 * still.units[30..].concat().len();
    assert!(second_interval < 40_000 && still.psnr(59) > 38.0, "{second_interval} bits, {} dB", still.psnr(59));
    assert_eq!([busy.keyframes(), asked.keyframes()], [vec![0, 30], vec![0, 7, 37]]);
}

#[test]
fn pure_noise_cannot_overflow_the_buffer() {
    let Some([test]) = encode([TestStream::new(96, 64, 20_000, noise(1, |random| random.u8(..)))], 35) else { return };
    let mut fullness = 0.0_f64;
    for unit in &test.units {
        fullness = (fullness - 20_000.0 / 30.0).max(0.0) + 8.0 * unit.len() as f64;
        assert!(fullness <= 20_000.001);
    }
}

#[test]
fn a_slow_faint_mover_is_not_skipped_away() {
    // The spot is six levels brighter than the wall, under noise of two, and takes four pictures to move one pixel.
    let is_spot = |x: f64, y: f64, number: u32| (x - 24.0 - f64::from(number) / 4.0).hypot(y - 24.0) < 7.0;
    let mut random = Rng::with_seed(1);
    let wall = move |x, y, plane, number| {
        let noise = 4.0 * (random.f64() + random.f64() + random.f64() - 1.5);
        100.0 + noise + if plane == 0 && is_spot(x, y, number) { 6.0 } else { 0.0 }
    };
    let stream = TestStream::new(64, 48, 50_000_000, wall).with_keyframe_every(600);
    let coarse = |plan: &mut PicturePlan| (plan.qp, plan.still_qp, plan.change_qp) = (30, 22, 30);
    let Some([test]) = encode([TestStream { adjust: Box::new(coarse), ..stream }], 64) else { return };
    let mean_where_it_was = |number| {
        let spot = (0..64 * 48).filter(|index| is_spot(f64::from(index % 64), f64::from(index / 64), number));
        let samples: Vec<_> = spot.map(|index| f64::from(test.reconstructions[63][index as usize])).collect();
        samples.iter().sum::<f64>() / samples.len() as f64 - 100.0
    };
    let (now, at_first) = (mean_where_it_was(63), mean_where_it_was(0));
    assert!(now > 3.5 && at_first < 1.5, "the spot has {now}, and its trail {at_first}");
}

#[test]
fn a_noisy_still_scene_does_not_pulse_at_a_keyframe() {
    let stream = || TestStream::new(96, 64, 60_000, empty_street(2.0));
    let without_background = TestStream { adjust: Box::new(|plan| plan.has_background = false), ..stream() };
    let Some([ours, plain]) = encode([stream(), without_background], 61) else { return };
    assert_eq!(ours.keyframes(), [0, 30, 60]);
    for key in [30, 60] {
        // A pulse is a jump in quality, or a picture that differs from the one before as much as the noise does.
        let jump = |test: &TestStream| (test.psnr(key) - test.psnr(key - 1)).abs();
        let likeness = |pictures: &[Vec<u8>]| psnr(&pictures[key], &pictures[key - 1]);
        let steadier_by = |test: &TestStream| likeness(&test.reconstructions) - likeness(&test.sources);
        assert!(jump(&ours) < 1.0 && steadier_by(&ours) > 4.0, "{} dB, {} dB", jump(&ours), steadier_by(&ours));
        assert!(jump(&plain) > 1.0 && steadier_by(&plain) < 4.0, "this scene must pulse without the background");
    }
}

#[test]
fn a_fade_and_a_very_slow_pan_do_not_lag_behind() {
    let painters: [Painter; 2] = [
        Box::new(|x, y, plane, number| landscape(x, y, plane) - if plane == 0 { 0.3 * f64::from(number) } else { 0.0 }),
        Box::new(|x, y, plane, number| landscape(x + 0.04 * f64::from(number), y, plane)),
    ];
    let streams = painters.map(|painter| TestStream::new(64, 48, 50_000_000, painter).with_qp(30));
    for test in encode(streams, 24).into_iter().flatten() {
        assert!(test.plans[12..].iter().all(|plan| !plan.has_background));
        assert!(test.psnr(22) > test.psnr(0) - 3.0, "{} dB have become {}", test.psnr(0), test.psnr(22));
    }
}

#[test]
fn a_mover_leaves_no_specks_behind() {
    // A black and white grid crosses a plain wall, and has left the first three columns of macroblocks after 13 pictures.
    let wall = |x: f64, y: f64, plane, number: u32| match (x - 3.7 * f64::from(number), y) {
        (across @ 0.0..13.0, 9.0..37.0) if plane == 0 => {
            20.0 + 200.0 * ((across / 3.0).floor() + (y / 5.0).floor()).rem_euclid(2.0)
        }
        _ => 128.0,
    };
    let Some([test]) = encode([TestStream::new(96, 48, 50_000_000, wall).with_qp(34)], 18) else { return };
    let behind = test.reconstructions[17][..96 * 48].chunks(96).flat_map(|row| &row[..44]);
    let worst = behind.map(|sample| sample.abs_diff(128)).max().unwrap();
    assert!(worst <= 8, "a sample is wrong by {worst}");
}

#[test]
fn openh264_decodes_to_the_reconstruction() {
    let painters: [Painter; 3] =
        [Box::new(street(2.0)), Box::new(pan(2.25, -1.5)), Box::new(noise(1, |random| random.u8(..)))];
    let streams = painters.map(|painter| TestStream::new(104, 72, 300_000, painter).with_keyframe_every(9));
    for test in encode(streams, 12).into_iter().flatten() {
        let Some(program) = gstreamer() else { return };
        test.assert_decodes_to(test.decode(program, "-q filesrc location=FILE ! h264parse ! openh264dec ! fdsink"));
    }
}

#[test]
fn the_headers_state_the_profile_the_level_the_colours_and_no_reordering() {
    let streams = [(32, 576), (32, 578)].map(|(width, height)| TestStream::new(width, height, 200_000, street(0.0)));
    for (test, matrix) in encode(streams, 1).into_iter().flatten().zip([6, 1]) {
        let (_, said) = test.decode(ffmpeg().unwrap(), "-f h264 -i FILE -c copy -bsf:v trace_headers -f null -");
        let value = |name: &str| {
            let line = said.lines().find(|line| line.split_whitespace().any(|word| word == name)).unwrap();
            line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()
        };
        let names = "profile_idc constraint_set5_flag level_idc video_full_range_flag matrix_coefficients \
                     chroma_sample_loc_type_top_field max_num_reorder_frames max_dec_frame_buffering";
        assert_eq!(names.split(' ').map(value).collect::<Vec<_>>(), [100, 1, 11, 0, matrix, 1, 0, 1]);
    }
}
