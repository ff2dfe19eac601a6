//! Tests dual fisheyes as cameras deliver them: in two tracks, stacked, and with lenses that do not quite meet.

use serde_json::Value;

use crate::clips::{PATTERN, assert_times, child_decoders, rig_with_ffmpeg};
use crate::outside;
use crate::rig::Rig;

const AS_A_PAIR: &str = "--backend cpu --lens dual,fit=false --view projection=source";
/// The start of a filter graph with two square pictures, `a` and `b`.
const TWO_PICTURES: &str = "-filter_complex crop=64:64,split[a][b]";

/// Returns the mean difference between two pictures' samples.
fn difference(rig: &Rig, names: [&str; 2]) -> f64 {
    let [one, other] = names.map(|name| rig.picture(name));
    one.iter().zip(other.iter()).map(|(one, other)| f64::from(one.abs_diff(*other))).sum::<f64>() / one.len() as f64
}

/// Returns what `warpline lens` says of a lens on an input.
fn report(rig: &Rig, lens: &str, input: &str) -> Value {
    serde_json::from_slice(&rig.run(&format!("lens {lens} --json -i {input}")).expect(0, "").stdout).unwrap()
}

#[test]
fn a_lens_in_each_track_gives_both_lenses_at_their_times() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let uneven = "-filter_complex crop=64:64,select=n-2,split[a][b];[b]negate[c] -map [a] -map [c] -vsync vfr -t 0.5";
    rig.ffmpeg(&format!("{PATTERN} {uneven} -f mp4 two.insv"));
    rig.ffmpeg("-i two.insv -map 0 -c copy two.mkv");
    rig.ffmpeg("-i two.insv -map 0:1 -vsync vfr second.y4m -filter_complex hstack[both] -map [both] both.y4m");
    let decoded = child_decoders().into_iter().map(|decoder| format!("two.insv,decoder={decoder}"));
    for input in decoded.chain(["two.mkv".to_owned()]) {
        rig.run(&format!("{AS_A_PAIR} -i {input} -o out.y4m")).expect(0, "joined as with track=both");
        assert_eq!(rig.luma_digests("out.y4m"), rig.luma_digests("both.y4m"), "{input}");
    }
    rig.run(&format!("{AS_A_PAIR} -i two.insv -o out.mp4")).expect(0, "4 frames");
    assert_times(&rig.frame_times("out.mp4"), &[0.0, 0.1, 0.3, 0.4], "two tracks");
    rig.run(&format!("{AS_A_PAIR} -i two.insv,track=1 -o out.y4m")).expect(0, "far from square");
    assert_eq!(rig.luma_digests("out.y4m"), rig.luma_digests("second.y4m"));
    assert_eq!(report(&rig, "dual", "two.insv")["width"], 128);
    assert_eq!(report(&rig, "equidistant", "two.insv")["width"], 64);
}

#[test]
fn tracks_that_differ_are_never_joined_silently() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let run = |filters: &str, flags: &str| {
        rig.ffmpeg(&format!("{PATTERN} {TWO_PICTURES};{filters} -map [c] -map [d] -t 0.5 two.mp4"));
        rig.run(&format!("{AS_A_PAIR} -i two.mp4 -o out.y4m {flags}"))
    };
    run("[a]null[c];[b]scale=32:32[d]", "").expect(1, "not 64x64 yuv420 and 32x32").expect(1, "track=0");
    let shorter = "[a]null[c];[b]trim=end_frame=3[d]";
    run(shorter, "").expect(0, "track 1 is the shorter").expect(0, "3 frames");
    run(shorter, "--loop --frames 20").expect(1, "cannot be looped together");
    // A first track that holds both lenses is all that is needed. The second may be a preview.
    run("[a]scale=128:64,setsar=1[c];[b]null[d]", "").expect(0, "the first is read").expect(0, "5 frames");
}

/// Draws a world, and what a camera of two 202-degree lenses sees of it. Its rear lens is askew, and darker.
fn draw_world_and_halves(rig: &Rig) {
    let world = "-f lavfi -i color=gray:s=240x120,noise=alls=90,format=gray,scale=1440:720:flags=bicubic";
    rig.ffmpeg(&format!("{world} -frames:v 1 world.png"));
    let lens = "v360=e:fisheye:h_fov=202:v_fov=202:w=400:h=400";
    rig.ffmpeg(&format!(
        "-i world.png -vf {lens} front.png -vf {lens}:yaw=-178.5:pitch=1:roll=-2,format=gray,lut=c0=val*0.8 back.png"
    ));
}

#[test]
fn stacked_lenses_give_the_view_that_they_give_side_by_side() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    draw_world_and_halves(&rig);
    rig.ffmpeg("-i back.png -i front.png -filter_complex hstack beside.png");
    rig.ffmpeg("-i front.png -i back.png -filter_complex vstack top.png");
    rig.ffmpeg("-i back.png -i front.png -filter_complex vstack bottom.png");
    let run = |input: &str, keys: &str, output: &str| {
        rig.run(&format!("-i {input} --lens dual,fit=false{keys} --view projection=equirect,size=240x120 -o {output}"))
    };
    run("beside.png", "", "wanted.png").expect(0, "");
    for (input, keys, words) in [("top.png", "", "one above the other"), ("bottom.png", ",front=bottom", "")] {
        run(input, keys, "out.png").expect(0, words);
        assert!(difference(&rig, ["out.png", "wanted.png"]) < 0.5, "{input}");
    }
}

#[test]
fn the_seam_is_fitted_and_the_logged_spec_keeps_it() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    draw_world_and_halves(&rig);
    rig.ffmpeg("-i back.png -i front.png -filter_complex hstack pair.png");
    let run = |input: &str, lens: &str, output: &str| {
        rig.run(&format!("-i {input} --lens {lens} --view yaw=100,fov=80,size=160x160 -o {output}")).expect(0, "")
    };
    run("world.png", "equirect", "truth.png");
    run("pair.png", "dual,fit=false", "unfitted.png");
    let log = run("pair.png", "dual", "fitted.png").expect(0, "fitted the seam").stderr;
    let [before, after] = ["unfitted.png", "fitted.png"].map(|name| difference(&rig, [name, "truth.png"]));
    assert!(before > 20.0 && after < 4.0, "{before} and {after}: {log}");

    let spec = log.split("use --lens ").nth(1).unwrap().lines().next().unwrap();
    assert_eq!(report(&rig, "dual", "pair.png")["spec"], spec);
    assert!(!run("pair.png", spec, "kept.png").stderr.contains("seam"));
    assert!(difference(&rig, ["kept.png", "fitted.png"]) < 0.01);
    let typed = report(&rig, "dual,fov=201,back_gain=1.1,back_roll=-1.9", "pair.png")["spec"].to_string();
    assert!(
        ["fov=201,", "back_gain=1.1,", "back_roll=-1.9,", "back_yaw=1."].iter().all(|key| typed.contains(key)),
        "{typed}"
    );
}

#[test]
fn the_lenses_of_a_real_camera_are_found_and_brought_together() {
    let Some(samples) = outside::samples() else { return };
    let rig = Rig::new();
    rig.write("hall.jpg", std::fs::read(samples.join("photos/dual_fisheye_hall.jpg")).unwrap());
    for (lens, centre) in [("dual,fx=495.5,cx=805.75,cy=808.25", 2437.75), ("dual", 805.75)] {
        let report = report(&rig, lens, "hall.jpg").to_string();
        let number_after = |words: &str| {
            let rest = report.split(words).nth(1).unwrap_or_else(|| panic!("no `{words}` in {report}"));
            rest.split([',', ' ']).next().unwrap().parse::<f64>().unwrap()
        };
        assert!((number_after("back_cx=") - centre).abs() < 1.5, "{report}");
        assert!(number_after("seam from ") > 1.0 && number_after("degrees to ") < 0.2, "{report}");
        assert!((0.015..0.05).contains(&number_after("back_gain=").ln().abs()), "{report}");
    }
}
