//! Tests that sound reaches the outputs in step with the picture, and only when it should.

use crate::clips::{AS_IT_IS, rig_with_ffmpeg};
use crate::inputs::with_stand_in;
use crate::rig::{Outcome, Rig};
use crate::rtsp::RtspRig;
use crate::rtsp_camera::{Quirk, RtspCamera};
use crate::served::Served;

/// Writes a black and silent clip in which a flash and a tone begin together, two seconds before its end.
fn clapper(rig: &Rig, seconds: u32, fps: f64, options: &str) {
    let at = seconds - 2;
    rig.ffmpeg(&format!(
        "-f lavfi -i color=s=32x32:r={fps}:d={seconds},negate=enable=gte(t\\,{at}) \
         -f lavfi -i anullsrc=r=8000:cl=mono:d={at}[quiet];sine=r=8000:d=2[tone];[quiet][tone]concat=v=0:a=1 -c:v libx264 {options}"
    ));
}

/// Returns how many seconds the tone begins after the flash.
fn sound_delay(rig: &Rig, file: &str) -> f64 {
    let first = |arguments: &str, key: &str| {
        let printed =
            String::from_utf8(rig.ffmpeg(&format!("-copyts -i {file} {arguments}=print:file=- -f null -"))).unwrap();
        printed.lines().find_map(|line| line.strip_prefix(key)).expect(file).parse::<f64>().unwrap()
    };
    first("-vn -af silencedetect=n=-30dB:d=0.3,ametadata", "lavfi.silence_end=")
        - first("-an -vf blackdetect=d=0.3,metadata", "lavfi.black_end=")
}

fn sound_codec(rig: &Rig, file: &str) -> Option<String> {
    rig.probe(file, "a", "stream=codec_name").into_iter().next()
}

#[test]
fn a_files_sound_is_in_step_whatever_its_container_and_codec() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    for (name, codec) in [
        ("a.mp4", "aac"),
        ("a.ts", "aac"),
        ("a.mkv", "pcm_mulaw"),
        ("a.mov", "pcm_alaw"),
        ("b.mkv", "flac"),
        ("c.mkv", "ac3 -ar 48000 -ac 6"),
    ] {
        clapper(&rig, 4, 10.0, &format!("-c:a {codec} {name}"));
        rig.run(&format!("--backend cpu {AS_IT_IS} -i {name} -o out.mp4 -o out.ts")).expect(0, "");
        for output in ["out.mp4", "out.ts"] {
            let delay = sound_delay(&rig, output) - sound_delay(&rig, name);
            assert!(delay.abs() < 0.01 && sound_codec(&rig, output).unwrap() == "aac", "{name} {output}: {delay}");
        }
    }
    let packets = |file| rig.ffmpeg(&format!("-i {file} -vn -c copy -f adts -"));
    rig.run(&format!("--backend cpu {AS_IT_IS} -i a.mp4 -o out.mp4")).expect(0, "");
    assert!(packets("out.mp4") == packets("a.mp4"), "AAC is not passed on as it is");
    rig.run(&format!("--backend cpu {AS_IT_IS} -i a.mp4 --audio off -o out.mp4")).expect(0, "");
    assert_eq!(sound_codec(&rig, "out.mp4"), None);
}

#[test]
fn sound_is_in_step_after_an_hour() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    clapper(&rig, 3600, 0.5, "-c:a pcm_alaw hour.mov");
    rig.run(&format!("--backend cpu {AS_IT_IS} -i hour.mov -o out.mp4")).expect(0, "");
    let delay = sound_delay(&rig, "out.mp4");
    assert!(delay.abs() < 0.01, "{delay}");
}

#[test]
fn sound_is_never_left_out_without_a_word() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    clapper(&rig, 3, 10.0, "-c:a pcm_alaw a.mov");
    rig.run(&format!("--backend cpu {AS_IT_IS} -i a.mov --fps 100 -o out.mp4")).expect(0, "sound");
    assert_eq!(sound_codec(&rig, "out.mp4"), None);
    let script = r#"case "$*" in *"-c:a aac"*) echo 'Unknown encoder' >&2; exit 1 ;; esac; exec ffmpeg "$@""#;
    Outcome::of(&mut with_stand_in(&rig, "ffmpeg", script, "-i a.mov -o out.mp4"))
        .expect(0, "30 frames")
        .expect(0, "sound");
}

#[test]
fn a_cameras_sound_is_recorded_only_if_the_owner_asks() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let camera = RtspCamera::start(&rig.footage("a.h264", 100, ""), Quirk::HasSound, 10.0);
    let record = |more| rig.run(&format!("--backend cpu {AS_IT_IS} -i {} --frames 30 -o out.mp4 {more}", camera.url));
    record("").expect(0, "left out unless audio = on");
    assert_eq!(sound_codec(&rig, "out.mp4"), None);
    record("--audio on").expect(0, "");
    let samples = rig.ffmpeg("-i out.mp4 -vn -f s8 -");
    assert!(samples.iter().filter(|&&sample| (sample as i8).unsigned_abs() > 20).count() > 8000);
}

#[test]
fn aac_and_g711_are_published_over_rtsp_as_they_are_and_served_as_aac() {
    let Some(rtsp) = RtspRig::new() else { return };
    let (_server, rig) = (rtsp.server("basic"), &rtsp.rig);
    for (view, name, codec) in [("aac", "a.mp4", "aac"), ("alaw", "a.mov", "pcm_alaw")] {
        clapper(rig, 3, 10.0, &format!("-g 5 -c:a {codec} {name}"));
        let arguments = format!("--backend cpu {AS_IT_IS},name={view} -i {name} --loop -o {}", rtsp.url(view));
        let served = Served::start(rig, &arguments);
        rtsp.await_connected(&served, view, 1.0);
        let sources = [
            (format!("-rtsp_transport tcp -i {}", rtsp.url(view)), codec),
            (format!("-i http://{}/views/{view}/stream.ts", served.address), "aac"),
        ];
        for (source, codec) in sources {
            rig.ffmpeg(&format!("{source} -t 4 -c copy read.mkv"));
            assert_eq!(sound_codec(rig, "read.mkv").as_deref(), Some(codec), "{source}");
            assert!(rig.ffmpeg("-i read.mkv -vn -f s8 -").iter().any(|&sample| sample as i8 > 10), "{source}");
        }
        // Our own reader must understand what MediaMTX makes of our own packets.
        let input = format!("{} --audio on --frames 30", rtsp.url(view));
        rig.run(&format!("--backend cpu {AS_IT_IS} -i {input} -o again.mp4")).expect(0, "read by warpline");
        assert!(rig.ffmpeg("-i again.mp4 -vn -f s8 -").iter().any(|&sample| sample as i8 > 10), "{codec}");
    }
}
