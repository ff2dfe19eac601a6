//! Tests of GPU rendering. They need a CUDA driver: a real one, or the simulated Xavier on the library path.

use std::time::Duration;

use fastrand::Rng;

use super::binaries::{GENERIC_PTX, candidates};
use super::device_frame::{DeviceFrame, DeviceFrameAllocator};
use super::driver::{Device, HostMemory, Sharing};
use super::params::COORDINATE_BYTES;
use super::view_batch::{ViewBatch, ViewOptions};
use super::{GpuBackend, GpuOptions, MemoryKind, Route};
use crate::backend::cpu::CpuBackend;
use crate::backend::{Backend, Effects, Job};
use crate::media::frame::{Allocator, Frame, Layout, Memory, PixelFormat, Pool, Size};
use crate::media::picture::{Encoding, Picture};
use crate::optics::geometry::{Lens, LensModel, Mapping};
use crate::testing::conformance::{
    conformance_tests, fisheye, frames_with_secrets, label_for, masks_for, misaligned_layout, render, view,
};
use crate::testing::lenses::{dual, random_mapping};
use crate::testing::outside::need;
use crate::testing::pictures::{noise, paint, psnr, scene};
use crate::testing::scaled_rounds;

const JPEG: Encoding = Encoding::Jpeg { quality: 85 };
const FRAME: Size = Size::new(640, 480);

pub fn gpu() -> Option<GpuBackend> {
    need("gpu", Device::open(0).ok()).map(|_| GpuBackend::open(&GpuOptions::default()).unwrap())
}

conformance_tests!(gpu().into_iter());

fn render_one(gpu: &mut GpuBackend, mut route: Route, frame: &mut Frame, job: Job) -> Picture {
    let mut pictures = Vec::new();
    gpu.render_by(&mut route, frame, &[job], &mut pictures).unwrap();
    pictures.remove(0)
}

fn coordinates(gpu: &mut GpuBackend, mapping: &Mapping) -> Vec<[f32; 2]> {
    let len = mapping.size.pixels() * COORDINATE_BYTES;
    let mut host = HostMemory::new(&gpu.renderer.device, Sharing::Pinned, len, "a test").unwrap();
    let mapped = gpu.renderer.stream.run(|work| {
        let views = ViewBatch::of_one(mapping, ViewOptions::default(), work.lend_pinned(&mut host)?)?;
        gpu.renderer.kernels.map_coordinates(work, mapping.frame_size, &views)
    });
    mapped.unwrap();
    bytemuck::cast_slice(&host.bytes()[..len]).to_vec()
}

fn assert_coordinates(gpu: &mut GpuBackend, mapping: &Mapping) -> f64 {
    let mut worst = 0f64;
    for (index, found) in coordinates(gpu, mapping).into_iter().enumerate() {
        let pixel = [index % mapping.size.width as usize, index / mapping.size.width as usize].map(|at| at as f64);
        match (mapping.source(pixel), found[0].is_nan()) {
            (Some(exact), false) => {
                let slack = mapping.sampling.slack(mapping.slopes(pixel));
                worst = worst.max((exact[0] - f64::from(found[0])).hypot(exact[1] - f64::from(found[1])) / slack)
            }
            (None, true) => {}
            (exact, _) => {
                let nudged = [[0.05, 0.0], [-0.05, 0.0], [0.0, 0.05], [0.0, -0.05]];
                let on_an_edge = nudged
                    .iter()
                    .any(|d| mapping.source([pixel[0] + d[0], pixel[1] + d[1]]).is_some() != exact.is_some());
                assert!(on_an_edge, "{pixel:?} gave {found:?}, not {exact:?}, in {mapping:?}");
            }
        }
    }
    assert!(worst < 0.05, "{worst} px off in {mapping:?}");
    worst
}

#[test]
fn coordinates_are_within_a_twentieth_of_a_pixel() {
    let Some(mut gpu) = gpu() else { return };
    let mut random = Rng::with_seed(1);
    let mut worst = 0f64;
    for frame in [FRAME, Size::new(3840, 2160), Size::new(8192, 8192)] {
        for _ in 0..scaled_rounds(40) {
            worst = worst.max(assert_coordinates(&mut gpu, &random_mapping(&mut random, frame, 300)));
        }
    }
    let frame = Size::new(3264, 3264);
    let hall = Lens::new(LensModel::KannalaBrandt([0.0356, -0.0259, 0.00564, -0.00107]), [991.0; 2], [1612.0, 1617.0]);
    worst = worst.max(assert_coordinates(
        &mut gpu,
        &view(hall, frame, Size::new(1920, scaled_rounds(1080)), 100.0, [70.0, 20.0, 180.0]),
    ));
    eprintln!("the worst coordinate is {worst:.4} px off");
}

#[test]
fn the_gpu_and_the_cpu_agree() {
    let Some(mut gpu) = gpu() else { return };
    let mut cpu = CpuBackend::new().unwrap();
    for format in PixelFormat::ALL {
        let mut frame = scene(Layout::aligned(format, FRAME), 2);
        let mapping = view(fisheye(FRAME, 190.0), FRAME, Size::new(640, scaled_rounds(360)), 90.0, [55.0, 10.0, 5.0]);
        let jobs = [Encoding::Yuv420, Encoding::Rgb].map(|encoding| Job { mapping, encoding });
        for (ours, theirs) in render(&mut gpu, &mut frame, &jobs).iter().zip(render(&mut cpu, &mut frame, &jobs)) {
            let decibels = psnr(ours.bytes(), theirs.bytes());
            eprintln!("{} to {:?}: {decibels:.1} dB", format.name(), ours.encoding);
            assert!(decibels >= 45.0);
        }
    }
}

/// Pairs a frame of 4:2:0 samples with a job that shows it unchanged.
fn as_planes(frame: Frame, encoding: Encoding) -> (Frame, Job) {
    let size = frame.layout.size;
    let lens = Lens::new(LensModel::Pinhole, [f64::from(size.width) / 2.0; 2], size.centre());
    (frame, Job { mapping: view(lens, size, size, 90.0, [0.0; 3]), encoding })
}

#[test]
fn the_fused_jpeg_is_the_jpeg_of_the_warped_planes() {
    let Some(mut gpu) = gpu() else { return };
    for size in [Size::new(330, 250), Size::new(257, 17), Size::new(1, 1)] {
        // Raw output has limited range and JPEG has full range. Labelling each frame with its output's range makes both
        // conversions the identity, so both routes see the same samples.
        let mut full = scene(Layout::aligned(PixelFormat::Yuv420, FRAME), 3);
        let mut limited = scene(full.layout.with_colour(Encoding::Yuv420.layout(size).colour), 3);
        let mapping = view(fisheye(FRAME, 200.0), FRAME, size, 60.0, [10.0, -5.0, 3.0]);
        let planes = render_one(&mut gpu, Route::Geometry, &mut limited, Job { mapping, encoding: Encoding::Yuv420 });
        let (mut planes, job) = as_planes(Frame::new(JPEG.layout(size), planes.bytes().to_vec().into()), JPEG);
        let fused = render_one(&mut gpu, Route::Geometry, &mut full, Job { mapping, encoding: JPEG });
        assert!(fused.bytes() == render_one(&mut gpu, Route::Planes, &mut planes, job).bytes(), "{size}");
    }
}

#[test]
fn small_views_give_the_same_bytes_however_many_threads_share_them() {
    let Some(mut gpu) = gpu() else { return };
    let levels = Effects { levels: Some(std::array::from_fn(|value| 255 - value as u8)), ..Effects::default() };
    for (format, lens) in [(PixelFormat::Nv12, fisheye(FRAME, 190.0)), (PixelFormat::Yuv420, dual(FRAME, 200.0))] {
        let mut frame = scene(Layout::aligned(format, FRAME), 5);
        let views = [(150, 83, 140.0), (64, 64, 20.0), (50, 34, 100.0), (200, 40, 130.0)];
        let mut views =
            views.map(|(width, height, fov)| view(lens, FRAME, Size::new(width, height), fov, [60.0, 10.0, 5.0]));
        views[3].sampling.bicubic = true;
        for encoding in [JPEG, Encoding::Yuv420, Encoding::Nv12, Encoding::Rgb] {
            let jobs = views.map(|mapping| Job { mapping, encoding });
            // With one multiprocessor the short runs outnumber the blocks, and with many each block has two teams.
            let [plain, short, shared] = [0, 1, 100].map(|multiprocessors| {
                let small_views = &mut gpu.renderer.kernels.small_views;
                small_views.multiprocessors = multiprocessors;
                let are_short = views.map(|view| small_views.has_short_runs(&view));
                assert_eq!(are_short[..3], [true, false, true].map(|is_short| is_short && multiprocessors > 0));
                let mut pictures = render(&mut gpu, &mut frame, &jobs);
                pictures.push(gpu.render_with_effects(&mut frame, &jobs[0], &levels).unwrap());
                pictures.iter().map(|picture| picture.bytes().to_vec()).collect::<Vec<_>>()
            });
            assert!(short == plain && shared == plain, "{format:?} to {encoding:?}");
        }
    }
}

#[test]
fn a_jpeg_has_the_same_bytes_with_and_without_tickets() {
    let Some(mut gpu) = gpu() else { return };
    assert_eq!(gpu.renderer.kernels.draws_tickets, gpu.device().properties.integrated);
    let mut frame = scene(Layout::aligned(PixelFormat::Yuv420, FRAME), 6);
    // The order matters only if some blocks of threads must wait to start, and a discrete GPU holds many at once.
    let size = if gpu.device().properties.integrated { Size::new(320, 200) } else { Size::new(3840, 2160) };
    let jobs = [(size, 90.0), (Size::new(150, 83), 140.0), (size, 40.0)].map(|(size, fov)| Job {
        mapping: view(fisheye(FRAME, 190.0), FRAME, size, fov, [20.0, 10.0, 0.0]),
        encoding: JPEG,
    });
    let [first, without, again] = [true, false, true].map(|draws_tickets| {
        gpu.renderer.kernels.draws_tickets = draws_tickets;
        render(&mut gpu, &mut frame, &jobs).iter().map(|picture| picture.bytes().to_vec()).collect::<Vec<_>>()
    });
    assert!(without == first && again == first);
}

#[test]
fn a_coordinate_buffer_gives_the_same_view() {
    let Some(mut gpu) = gpu() else { return };
    let mut frame = scene(Layout::aligned(PixelFormat::Nv12, FRAME), 4);
    let mapping = view(fisheye(FRAME, 180.0), FRAME, Size::new(301, 203), 80.0, [20.0, 0.0, 0.0]);
    let elsewhere = view(mapping.lens, FRAME, mapping.size, 30.0, [-40.0, 9.0, 0.0]);
    let mut coordinates = gpu.coordinates(&mapping).unwrap();
    for encoding in [Encoding::Yuv420, Encoding::Rgb] {
        let direct = render_one(&mut gpu, Route::Geometry, &mut frame, Job { mapping, encoding });
        let indirect = render_one(
            &mut gpu,
            Route::Coordinates(&mut coordinates),
            &mut frame,
            Job { mapping: elsewhere, encoding },
        );
        assert!(psnr(direct.bytes(), indirect.bytes()) > 50.0);
    }
}

/// The Huffman coder writes over its own input, so the blocks with the most energy could overrun it.
#[test]
fn the_longest_blocks_are_coded_whole() {
    let Some(mut gpu) = gpu() else { return };
    let size = Size::new(512, 128);
    let mut random = Rng::with_seed(5);
    // Each block is black and white, with its energy in its first few coefficients.
    let signs: Vec<(usize, u64)> = (0..1024).map(|_| (random.usize(2..=64), random.u64(..))).collect();
    let frame = paint(JPEG.layout(size), |component, x, y| {
        let (count, signs) = signs[(y / 8 * 64 + x / 8) as usize];
        let wave = |at: u32, frequency: u8| {
            (f64::from(2 * (at % 8) + 1) * f64::from(frequency) * std::f64::consts::PI / 16.0).cos()
        };
        let term = |k: usize| {
            let index = crate::media::jpeg::tables::ZIGZAG[k];
            wave(x, index % 8) * wave(y, index / 8) * if signs >> k & 1 == 1 { 1.0 } else { -1.0 }
        };
        if component > 0 {
            128
        } else if (1..count).map(term).sum::<f64>() > 0.0 {
            255
        } else {
            0
        }
    });
    let (mut frame, job) = as_planes(frame, Encoding::Jpeg { quality: 100 });
    let picture = render_one(&mut gpu, Route::Planes, &mut frame, job);
    let decoded = image::load_from_memory(picture.bytes()).unwrap().into_luma8();
    assert!(decoded.iter().zip(&frame.buffer[..size.pixels()]).all(|(a, b)| a.abs_diff(*b) <= 2));
}

#[test]
fn many_large_views_come_out_the_same_every_time() {
    let Some(mut gpu) = gpu() else { return };
    let mut frame = noise(Layout::aligned(PixelFormat::Yuv420, FRAME), 6);
    let job = |i: u32| {
        let mapping = view(
            fisheye(FRAME, 190.0),
            FRAME,
            Size::new(1280 - 16 * i, scaled_rounds(360)),
            100.0,
            [f64::from(i) * 9.0, 0.0, 0.0],
        );
        Job { mapping, encoding: JPEG }
    };
    let jobs: Vec<Job> = (0..10).map(job).collect();
    let alone: Vec<Picture> = jobs.iter().map(|job| render_one(&mut gpu, Route::Geometry, &mut frame, *job)).collect();
    alone.iter().for_each(|picture| drop(image::load_from_memory(picture.bytes()).unwrap()));
    gpu.renderer.jpeg_scratch.skip_to_last_epoch();
    for _ in 0..3 {
        assert!(render(&mut gpu, &mut frame, &jobs).iter().zip(&alone).all(|(a, b)| a.bytes() == b.bytes()));
    }
}

#[test]
fn every_memory_kind_and_image_gives_the_same_picture() {
    let Some(mut best) = gpu() else { return };
    let device = best.renderer.device.clone();
    let images = candidates(device.properties.capability, device.driver.version);
    let kinds = MemoryKind::ALL.into_iter().filter(|kind| kind.check(&device.properties).is_ok());
    let set_ups = kinds.map(|kind| (kind, images[0])).chain([(MemoryKind::Device, GENERIC_PTX)]);
    let mapping = view(fisheye(FRAME, 190.0), FRAME, Size::new(320, scaled_rounds(200)), 90.0, [60.0, 0.0, 0.0]);
    let job = Job { mapping, encoding: Encoding::Yuv420 };
    for (kind, image) in set_ups {
        let mut gpu =
            GpuBackend::with_images(&device, &GpuOptions { memory: Some(kind), ..GpuOptions::default() }, &[image])
                .unwrap();
        let pool = Pool::new(gpu.allocator(), 1);
        let layouts = PixelFormat::ALL.map(|format| [Layout::aligned(format, FRAME), misaligned_layout(format, FRAME)]);
        for (seed, layout) in (0..).zip(layouts.into_iter().flatten()) {
            let mut on_heap = scene(layout, seed);
            let mut buffer = pool.take(layout.byte_len(), Duration::ZERO).unwrap().unwrap();
            buffer[..layout.byte_len()].copy_from_slice(&on_heap.buffer);
            let picture = render_one(&mut gpu, Route::Geometry, &mut Frame::new(layout, buffer), job);
            let decibels = psnr(picture.bytes(), render_one(&mut best, Route::Geometry, &mut on_heap, job).bytes());
            assert!(decibels > 60.0, "{decibels} dB with {} for {layout:?}", gpu.describe());
        }
    }
}

#[test]
fn masks_are_painted_in_every_kind_of_memory_and_a_copy_leaves_the_original_whole() {
    let Some(mut best) = gpu() else { return };
    let (device, layout) = (best.renderer.device.clone(), Layout::aligned(PixelFormat::Nv12, Size::new(400, 60)));
    let job = Job { mapping: Mapping::whole_frame(layout.size, Size::new(100, 15)), encoding: Encoding::Yuv420 };
    let picture = |gpu: &mut GpuBackend, frame: &mut Frame| render(gpu, frame, &[job])[0].bytes().to_vec();
    let [mut on_heap, _] = frames_with_secrets(layout, &best);
    let (masked, whole) = (picture(&mut best, &mut on_heap), picture(&mut best, &mut scene(layout, 1)));
    for kind in MemoryKind::ALL.into_iter().filter(|kind| kind.check(&device.properties).is_ok()) {
        let mut gpu = GpuBackend::open(&GpuOptions { memory: Some(kind), ..GpuOptions::default() }).unwrap();
        let [_, mut pooled] = frames_with_secrets(layout, &gpu);
        assert!(picture(&mut gpu, &mut pooled) == masked, "{kind}");
    }
    let allocator = DeviceFrameAllocator { device, purpose: "a test" };
    let mut decoded = Frame::new(layout, allocator.allocate(layout.byte_len()).unwrap().into());
    decoded.buffer.memory_as::<DeviceFrame>().unwrap().upload(&scene(layout, 1).buffer).unwrap();
    let mut copy = decoded.try_clone().unwrap();
    copy.cover(masks_for(layout));
    assert!(picture(&mut best, &mut copy) == masked && picture(&mut best, &mut decoded) == whole);
    assert!(masked != whole && copy.buffer.is_empty() && decoded.buffer.is_empty(), "a frame has come to the host");
}

#[test]
fn a_buffer_that_is_too_short_is_refused() {
    let Some(mut gpu) = gpu() else { return };
    let (mut frame, job) = as_planes(Frame::new(JPEG.layout(FRAME), vec![0; 100].into()), JPEG);
    let error = gpu.render(&mut frame, &[job], &mut Vec::new()).unwrap_err().to_string();
    assert!(error.contains("needs 460800 bytes, but its buffer has 100"), "{error}");
}

#[test]
fn a_view_in_device_memory_has_the_bytes_of_nv12_by_every_route() {
    let Some(mut gpu) = gpu() else { return };
    let mut frame = scene(Layout::aligned(PixelFormat::Yuv420, FRAME), 1);
    let levels = Effects { levels: Some(std::array::from_fn(|value| 255 - value as u8)), ..Effects::default() };
    for size in [Size::new(50, 34), Size::new(16, 578)] {
        let mapping = view(fisheye(FRAME, 190.0), FRAME, size, 20.0, [10.0, 0.0, 0.0]);
        let jobs = [Encoding::Nv12, Encoding::DeviceNv12].map(|encoding| Job { mapping, encoding });
        let (mut pictures, mut positions) = (Vec::new(), gpu.coordinates(&mapping).unwrap());
        gpu.render(&mut frame, &jobs, &mut pictures).unwrap();
        gpu.render_by(&mut Route::Coordinates(&mut positions), &mut frame, &jobs, &mut pictures).unwrap();
        pictures.extend(jobs.map(|job| gpu.render_with_effects(&mut frame, &job, &levels).unwrap()));
        let label = Some(label_for("1", size));
        gpu.render_labelled(&mut frame, &jobs, &[label.clone(), label], &mut pictures).unwrap();
        for [on_host, on_device] in pictures.as_chunks_mut().0 {
            assert!(on_device.is_on_device() && on_device.bytes().is_empty());
            on_device.buffer.fetch().unwrap();
            assert_eq!(on_device.bytes(), on_host.bytes());
        }
    }
}
