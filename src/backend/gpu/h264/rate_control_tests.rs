//! Tests rate control against simulated scenes, whose sizes follow another law than the one that it assumes.

use std::time::Duration;

use fastrand::Rng;

use super::level::H264Level;
use super::plan::PicturePlan;
use super::rate_control::RateControl;
use super::scene::SceneMeasures;
use crate::media::frame::Size;

const BITRATE: f64 = 2e6;

/// The bits of a keyframe and of a P picture at QP 26, and the share of the picture that moves.
#[derive(Clone, Copy)]
struct SimulatedScene(f64, f64, f64);

const STREET: SimulatedScene = SimulatedScene(6e5, 6e4, 0.05);
const PAN: SimulatedScene = SimulatedScene(6e5, 2e5, 0.9);
const STILL: SimulatedScene = SimulatedScene(3e5, 0.0, 0.0);
const NOISE: SimulatedScene = SimulatedScene(8e6, 8e6, 0.0);

struct CodedPicture {
    time: f64,
    bits: f64,
    plan: PicturePlan,
}

fn rate_control(bitrate: f64, keyframe_interval: Duration, fps: f64) -> RateControl {
    let size = Size::new(1280, 720);
    RateControl::new(bitrate, keyframe_interval, size, fps, H264Level::for_stream(size, fps, bitrate))
}

/// Codes a picture at each of `times`. The stream claims 30 pictures a second, whatever the times say.
fn simulate(
    interval: f64,
    times: impl Iterator<Item = f64>,
    scene_at: impl Fn(f64) -> SimulatedScene,
) -> Vec<CodedPicture> {
    let mut control = rate_control(BITRATE, Duration::from_secs_f64(interval), 30.0);
    let (mut random, mut fullness, mut last_time) = (Rng::with_seed(1), 0.0_f64, 0.0);
    let code = |time: f64| {
        let (SimulatedScene(key_bits, inter_bits, moving_share), luck) = (scene_at(time), 0.8 + 0.4 * random.f64());
        let bits_of = |plan: PicturePlan| {
            let (bits, qp, slope) =
                if plan.is_key { (key_bits, plan.still_qp, 8.0) } else { (inter_bits, plan.qp, 5.0) };
            100.0 + luck * bits * ((26.0 - f64::from(qp)) / slope).exp2() * (0.11 / f64::from(plan.lambda)).min(1.0)
        };
        let mut plan = control.begin_picture(Duration::from_secs_f64(time));
        for attempt in 1.. {
            let Some(again) = control.review(bits_of(plan), false) else { break };
            assert!(attempt < 8, "the picture at {time} s is coded too often");
            plan = again;
        }
        control.accept(bits_of(plan), SceneMeasures { moving_share, noise_qp: 0.0 });
        fullness = (fullness - BITRATE * (time - std::mem::replace(&mut last_time, time))).max(0.0) + bits_of(plan);
        assert!(fullness <= BITRATE + 1.0, "the buffer overflows at {time} s");
        assert_eq!(control.take_warning(), None);
        CodedPicture { time, bits: bits_of(plan), plan }
    };
    times.map(code).collect()
}

fn steady(fps: f64) -> impl Iterator<Item = f64> {
    (0..(40.0 * fps) as u32).map(move |index| f64::from(index) / fps)
}

/// Returns the bits of the ten seconds from `start` on, as a share of the bitrate's.
fn share_from(pictures: &[CodedPicture], start: f64) -> f64 {
    let within = pictures.iter().filter(|picture| (start..start + 10.0).contains(&(picture.time + 1e-6)));
    within.map(|picture| picture.bits).sum::<f64>() / (10.0 * BITRATE)
}

#[test]
fn any_ten_seconds_are_within_a_tenth_of_the_bitrate() {
    for (name, scene) in [("street", STREET), ("pan", PAN), ("noise", NOISE)] {
        for (interval, fps) in
            [(1.0, 30.0), (0.01, 30.0), (0.3, 30.0), (2.0, 25.0), (20.0, 60.0), (1.0, 10.0), (4.0, 5.0)]
        {
            let pictures = simulate(interval, steady(fps), |_| scene);
            for start in 0..60 {
                let share = share_from(&pictures, f64::from(start) / 2.0);
                assert!((0.9..=1.1).contains(&share), "{name}, {interval} s, {fps} fps, from {start}: {share}");
            }
        }
    }
}

#[test]
fn a_still_scene_spends_less_and_saves_nothing_up_for_a_later_peak() {
    let pictures = simulate(1.0, steady(30.0), |time| if time < 20.0 { STILL } else { NOISE });
    assert!(share_from(&pictures, 5.0) < 0.6);
    assert!((0.9..=1.1).contains(&share_from(&pictures, 20.0)));
}

#[test]
fn the_bitrate_and_the_keyframes_follow_the_true_times() {
    // The camera slows from 30 to 8 pictures a second, as it does at dusk.
    let times = steady(30.0).take_while(|time| *time < 20.0).chain(steady(8.0).filter(|time| *time >= 20.0));
    let pictures = simulate(1.0, times, |_| PAN);
    assert!((0.9..=1.1).contains(&share_from(&pictures, 20.0)));
    let keys: Vec<_> = pictures.iter().filter(|picture| picture.plan.is_key).map(|picture| picture.time).collect();
    assert_eq!(keys, (0..40).map(f64::from).collect::<Vec<_>>());
}

#[test]
fn only_a_moving_view_has_non_reference_pictures_and_never_two_in_a_row() {
    let pictures = simulate(1.0, steady(30.0), |time| if (10.0..20.0).contains(&time) { PAN } else { STREET });
    let times: Vec<_> =
        pictures.iter().filter(|picture| !picture.plan.is_reference).map(|picture| picture.time).collect();
    assert!(times.len() > 140 && times.iter().all(|time| (10.0..20.4).contains(time)));
    assert!(pictures.windows(2).all(|pair| pair[0].plan.is_reference || pair[1].plan.is_reference));
}

#[test]
fn the_end_of_a_pan_is_noticed_with_only_one_p_picture_between_keyframes() {
    let pictures = simulate(2.0 / 30.0, steady(30.0), |time| if time < 10.0 { PAN } else { STREET });
    assert!(!pictures[299].plan.is_reference && pictures[330..].iter().all(|picture| picture.plan.has_background));
}

#[test]
fn a_time_lapse_gets_all_of_its_bitrate() {
    let mut control = rate_control(1e5, Duration::from_secs(1), 0.2);
    let bits_of = |plan: PicturePlan| 6e5 * ((26.0 - f64::from(plan.still_qp)) / 8.0).exp2();
    let total = (0..100).map(|index| {
        let plan = control.begin_picture(Duration::from_secs(5 * index));
        let bits =
            bits_of(std::iter::successors(Some(plan), |plan| control.review(bits_of(*plan), false)).last().unwrap());
        control.accept(bits, SceneMeasures::default());
        bits
    });
    assert!((0.97..1.03).contains(&(total.sum::<f64>() / 5e7)));
}

#[test]
fn no_picture_of_a_time_lapse_exceeds_the_buffer_of_its_level() {
    let (size, bitrate, fps) = (Size::new(352, 288), 2e5, 0.1);
    let level = H264Level::for_stream(size, fps, bitrate);
    let mut control = RateControl::new(bitrate, Duration::from_secs(1), size, fps, level);
    let bits_of = |plan: PicturePlan| 4e5 * ((26.0 - f64::from(plan.still_qp)) / 8.0).exp2();
    let sizes = (0..20).map(|index| {
        let first = control.begin_picture(Duration::from_secs(10 * index));
        let plans = std::iter::successors(Some(first), |plan| control.review(bits_of(*plan), false));
        let bits = bits_of(plans.last().unwrap());
        control.accept(bits, SceneMeasures::default());
        bits
    });
    // Table A-1 gives level 1.1 a buffer of 500 units, which have 1250 bits each in the High profile.
    let largest = sizes.fold(0.0, f64::max);
    assert!(level.idc == 11 && (400_000.0..=625_000.0).contains(&largest), "{largest}");
}

#[test]
fn a_bitrate_that_cannot_be_kept_is_reported_once() {
    let (mut control, mut warnings) = (rate_control(1e4, Duration::from_secs(1), 30.0), Vec::new());
    for time in steady(30.0) {
        control.begin_picture(Duration::from_secs_f64(time));
        assert!((0..10).any(|_| control.review(2e4, false).is_none()));
        control.accept(2e4, SceneMeasures::default());
        warnings.extend(control.take_warning());
    }
    assert!(matches!(&warnings[..], [warning] if warning.contains("10k") && warning.contains("raise bitrate")));
}
