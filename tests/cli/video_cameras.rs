//! Tests H.264, H.265 and JPEG cameras over RTSP: mocks that misbehave, and servers that we did not write.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use crate::clips::{AS_IT_IS, PATTERN, child_decoders, rig_with_ffmpeg};
use crate::outside;
use crate::rig::{Outcome, Rig};
use crate::rtsp_camera::{Footage, Quirk, RtspCamera, UNLUCKY_PICTURE};
use crate::served::{Served, eventually};
use crate::signals::{Running, wait_until};

/// Reads one whole session into `out.y4m`.
fn read_session(rig: &Rig, camera: &RtspCamera, keys: &str) -> Outcome {
    rig.run(&format!("--backend cpu {AS_IT_IS} -i {},live=no{keys} -o out.y4m", camera.url)).expect(0, "")
}

fn serve(rig: &Rig, camera: &RtspCamera, more: &str) -> Served {
    Served::start(rig, &format!("--backend cpu {AS_IT_IS} -i {}{more}", camera.url))
}

#[test]
fn quirky_cameras_give_the_frames_that_ffmpeg_decodes() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let (footage, wanted) = (rig.footage("a.h264", 30, ""), rig.luma_digests("a.h264"));
    for (quirk, words) in [
        (Quirk::None, "read by warpline"),
        (Quirk::JunkSets, ""),
        (Quirk::NoSets, ""),
        (Quirk::SetsOnlyInDescription, ""),
        (Quirk::LongSps, ""),
        (Quirk::MarksEveryUnit, ""),
        (Quirk::AnnouncesAnotherSsrc, ""),
        (Quirk::StalePackets, ""),
        (Quirk::Redirects, "It is read by ffmpeg instead"),
        (Quirk::BareDescription, ""),
        (Quirk::BaseWithoutScheme, ""),
        (Quirk::UnreadableSound, ""),
        (Quirk::InsistsOnSound, "its sound is set up too, and discarded"),
        (Quirk::AnnouncesH265, "announces H.265 but sends H.264"),
        (Quirk::TimeJumps(-5), ""),
        (Quirk::TimeWraps, ""),
        (Quirk::TimeStands, ""),
        (Quirk::RefusesTcp, "refuses TCP, so UDP is used"),
        (Quirk::ReordersUdp, "refuses TCP, so UDP is used"),
    ] {
        let log = read_session(&rig, &RtspCamera::start(&footage, quirk, 60.0), "").expect(0, words).stderr;
        assert!(rig.luma_digests("out.y4m") == wanted && log.contains(" 0 bad"), "{quirk:?}: {log}");
    }
    // The rate is found in the stream, if the description lacks it.
    read_session(&rig, &RtspCamera::start(&footage, Quirk::NoSets, 10.0), "");
    assert_eq!(rig.probe("out.y4m", "v", "stream=r_frame_rate"), ["10/1"]);
}

#[test]
fn a_session_is_kept_alive_in_good_time() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let camera = RtspCamera::start(&rig.footage("a.h264", 60, ""), Quirk::ShortSession, 10.0);
    read_session(&rig, &camera, "").expect(0, "60 frames");
}

#[test]
fn no_picture_comes_before_a_whole_one_and_damage_costs_pictures_up_to_the_next_keyframe() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    for name in ["a.h264", "a.h265"] {
        let (footage, all) = (rig.footage(name, 30, ""), rig.luma_digests(name));
        for keys in child_decoders().iter().map(|decoder| format!(",decoder={decoder}")) {
            read_session(&rig, &RtspCamera::start(&footage, Quirk::StartsLate(4), 100.0), &keys).expect(0, " 0 bad");
            assert_eq!(rig.luma_digests("out.y4m"), all[10..], "{name}{keys}");
            read_session(&rig, &RtspCamera::start(&footage, Quirk::LosesAPacket, 100.0), &keys).expect(0, " 7 bad");
            assert_eq!(rig.luma_digests("out.y4m"), [&all[..UNLUCKY_PICTURE], &all[20..]].concat(), "{name}{keys}");
        }
    }
}

#[test]
fn an_intra_refresh_and_b_frames_come_out_whole_and_in_order() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let refreshed = rig.footage("refresh.h264", 40, "-intra-refresh 1 -refs 1");
    let reordered = rig.footage("b.h264", 31, "-g 99 -bf 1 -b_strategy 0");
    for keys in child_decoders().iter().map(|decoder| format!(",decoder={decoder}")) {
        read_session(&rig, &RtspCamera::start(&refreshed, Quirk::StartsLate(4), 100.0), &keys);
        let frames = rig.luma_digests("out.y4m");
        assert!(frames.len() >= 20 && rig.luma_digests("refresh.h264").ends_with(&frames), "{keys}: {}", frames.len());
        read_session(&rig, &RtspCamera::start(&reordered, Quirk::BFrames, 100.0), &keys);
        assert_eq!(rig.luma_digests("out.y4m"), rig.luma_digests("b.h264"), "{keys}");
    }
}

#[test]
fn a_new_size_is_followed_and_no_frame_waits_for_the_next() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.footage("first.h264", 5, "");
    rig.footage("second.h264", 5, "-s 128x48");
    let footage = Footage::H264([rig.read("first.h264"), rig.read("second.h264")].concat());
    for decoder in child_decoders() {
        let camera = RtspCamera::start(&footage, Quirk::None, 10.0);
        camera.allow(0);
        let served = serve(&rig, &camera, &format!(",decoder={decoder},timeout=60 -o {decoder}/{{n}}.png"));
        for sent in 1..10 {
            camera.allow(sent);
            let name = eventually("the frame", || {
                rig.list(decoder).into_iter().filter(|name| name.ends_with(".png")).nth(sent - 1)
            });
            let size = rig.picture(&format!("{decoder}/{name}")).dimensions();
            assert_eq!(size, if sent <= 5 { (96, 64) } else { (128, 48) }, "{decoder}: {}", served.log());
        }
    }
}

#[test]
fn a_wide_jpeg_camera_needs_no_other_program() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.ffmpeg(&format!("{PATTERN} -frames:v 1 -s 2048x32 -pix_fmt yuvj420p -huffman default wide.jpg"));
    let camera = RtspCamera::start(&Footage::Jpeg(rig.read("wide.jpg"), 3), Quirk::None, 30.0);
    let mut command = rig.command(&format!("--backend cpu {AS_IT_IS} -i {},live=no -o out.y4m", camera.url));
    Outcome::of(command.env("PATH", "")).expect(0, "3 frames");
    rig.run(&format!("--backend cpu {AS_IT_IS} -i wide.jpg -o file.y4m")).expect(0, "");
    assert_eq!(rig.luma_digests("out.y4m")[2], rig.luma_digests("file.y4m")[0]);
}

#[test]
fn the_jumps_of_a_cameras_clock_never_reach_a_recording() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let footage = rig.footage("a.h264", 100, "");
    for quirk in [Quirk::TimeJumps(-5), Quirk::TimeJumps(3600), Quirk::TimeWraps, Quirk::TimeStands] {
        let (camera, start) = (RtspCamera::start(&footage, quirk, 10.0), std::time::Instant::now());
        rig.run(&format!("--backend cpu {AS_IT_IS} -i {} --frames 20 -o out.mp4", camera.url)).expect(0, "");
        let times = rig.frame_times("out.mp4");
        assert!(times.is_sorted_by(|a, b| a < b), "{quirk:?}: {times:?}");
        assert!((1.0..start.elapsed().as_secs_f64()).contains(times.last().unwrap()), "{quirk:?}: {times:?}");
    }
}

#[test]
fn segments_keyframes_and_bitrates_go_by_time_at_two_frames_a_second() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    // The stream's headers claim 10 frames a second.
    let camera = RtspCamera::start(&rig.footage("a.h264", 40, "-s 192x128"), Quirk::None, 2.0);
    let output = "--bitrate 100k --keyframe-interval 1 --frames 20 -o out/{n}.mp4,segment=3s";
    rig.run(&format!("--backend cpu {AS_IT_IS} -i {} {output}", camera.url)).expect(0, "");
    let file = format!("out/{}", rig.list("out")[2]);
    assert_eq!(rig.probe(&file, "v", "frame=key_frame").concat(), "101010");
    let bytes: f64 = rig.probe(&file, "v", "packet=size").iter().map(|size| size.parse::<f64>().unwrap()).sum();
    assert!((70e3..130e3).contains(&(bytes * 8.0 / 3.0)), "{bytes} bytes");
}

#[test]
fn a_wait_is_explained() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let footage = rig.footage("a.h264", 70, "-g 55");
    let camera = RtspCamera::start(&footage, Quirk::StartsLate(1), 10.0);
    let served = serve(&rig, &camera, ",timeout=4 -o a.jpg");
    served.await_log("frames are coming");
    assert!(served.log().contains("awaits a keyframe") && camera.sessions() == 1, "{}", served.log());

    let served = serve(&rig, &RtspCamera::start(&footage, Quirk::Silent, 10.0), ",timeout=1 -o a.jpg");
    served.await_log("the camera has agreed to send H264 over TCP");
}

#[test]
fn gstreamers_rtsp_server_is_read_in_process() {
    let (Some(rig), Some(mut server)) = (rig_with_ffmpeg(), outside::gstreamer_rtsp_server()) else { return };
    for (name, codec) in [("a.h264", "h264"), ("a.h265", "h265")] {
        rig.footage(name, 30, "");
        rig.ffmpeg(&format!("-r 30 -i {name} -c copy {codec}.mp4"));
        let file = rig.path(&format!("{codec}.mp4"));
        server.arg(format!(
            "/{codec}=filesrc location={} ! qtdemux ! {codec}parse ! rtp{codec}pay name=pay0",
            file.display()
        ));
    }
    let (mut server, mut port) = (Running::start(&mut server), String::new());
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut port).unwrap();
    for codec in ["h264", "h265"] {
        // The server takes only this password, whose `%` begins no escape.
        let input = format!("rtsp://me:a%0Xb@127.0.0.1:{}/{codec},live=no", port.trim());
        rig.run(&format!("--backend cpu {AS_IT_IS} -i {input} --frames 25 -o out.y4m")).expect(0, "read by warpline");
        assert_eq!(rig.luma_digests("out.y4m"), rig.luma_digests(&format!("a.{codec}"))[..25], "{codec}");
    }
}

#[test]
fn mediamtx_is_read_over_rtsp_rtsps_and_rtmp() {
    let (Some(rig), Some(mut mediamtx)) = (rig_with_ffmpeg(), outside::mediamtx()) else { return };
    let certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=camera -keyout server.key -out server.crt";
    Outcome::of(Command::new("openssl").args(certificate.split(' ')).current_dir(rig.path(""))).expect(0, "");
    let [rtsp, rtsps, rtmp] =
        [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|free| free.local_addr().unwrap());
    let settings = format!(
        "rtspAddress: {rtsp}\nrtspsAddress: {rtsps}\nrtmpAddress: {rtmp}\nrtspEncryption: optional\nrtspTransports: [tcp]\n\
         hls: no\nwebrtc: no\nsrt: no\npaths: {{all_others: {{}}}}\n"
    );
    rig.write("server.yml", settings);
    let log = std::fs::File::create(rig.path("server.log")).unwrap();
    let _server = Running(mediamtx.arg("server.yml").current_dir(rig.path("")).stdout(log).spawn().unwrap());
    wait_until(30, || TcpStream::connect(rtmp).is_ok());
    rig.footage("a.h264", 20, "");
    rig.ffmpeg("-i a.h264 -c copy a.mp4");
    let publish =
        format!("-v error -re -stream_loop -1 -i a.mp4 -c copy -rtsp_transport tcp -f rtsp rtsp://{rtsp}/live/a");
    let mut camera = outside::ffmpeg().unwrap();
    let _camera =
        Running(camera.args(publish.split(' ')).current_dir(rig.path("")).stdin(Stdio::null()).spawn().unwrap());
    wait_until(30, || String::from_utf8_lossy(&rig.read("server.log")).contains("is publishing"));

    let sent = rig.luma_digests("a.h264");
    for decoder in child_decoders() {
        for (server, words) in [
            (format!("rtsp://{rtsp}"), "read by warpline"),
            (format!("rtsps://{rtsps}"), "certificate"),
            (format!("rtmp://{rtmp}"), ""),
        ] {
            let input = format!("{server}/live/a,live=no,decoder={decoder}");
            rig.run(&format!("--backend cpu {AS_IT_IS} -i {input} --frames 5 -o out.y4m")).expect(0, words);
            let frames = rig.luma_digests("out.y4m");
            assert!(sent.windows(5).any(|run| run == frames), "{input}");
        }
    }
}
