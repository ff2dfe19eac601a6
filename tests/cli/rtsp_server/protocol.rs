//! Tests the server's answers and packets one by one.

use std::net::{TcpListener, UdpSocket};

use super::client::{RtspReader, TCP, TIMEOUT, rtcp_types, seconds_between, sequence_number, wall_time, word};
use super::{GREY_VIEWS, RtspServed};
use crate::outside;
use crate::rig::Rig;
use crate::served::{Served, with_clip};

const REPORT: [u8; 2] = [200, 202];
const GOODBYE: [u8; 3] = [200, 202, 203];

fn serve_grey(settings: &str) -> Option<(Rig, RtspServed)> {
    let rig = outside::ffmpeg().map(|_| with_clip())?;
    rig.write("cam.toml", settings);
    let served = RtspServed::start(&rig, &format!("{GREY_VIEWS} --view name=yard,size=32x32 -c cam.toml"));
    Some((rig, served))
}

#[test]
fn odd_requests_are_understood_and_refusals_give_their_reasons() {
    let Some((_rig, served)) = serve_grey("") else { return };
    let mut client = RtspReader::connect(&served.address);
    for (path, stream) in [("", "door"), ("//door/?x=1", "door"), ("/door/sub/", "door/sub"), ("/y%61rd", "yard")] {
        assert_eq!(client.ask("DESCRIBE", path, &[]).header("Content-Base"), format!("rtsp://camera/{stream}/"));
    }
    for (method, path, header, status, reason) in [
        ("DESCRIBE", "/dor", "A: b", 404, "did you mean `door`"),
        ("DESCRIBE", "/yard/sub", "A: b", 404, "view yard has no sub-stream"),
        ("DESCRIBE", "/door", "Require: www.onvif.org/ver20/backchannel", 551, "Require"),
        ("SETUP", "/door/trackID=1", TCP, 404, "no sound"),
        ("SETUP", "/door", "Transport: RTP/AVP;multicast", 461, "RTP/AVP/TCP"),
        ("PLAY", "/door", "Session: 1", 454, "SETUP"),
        ("ANNOUNCE", "/door", "A: b", 405, "not published"),
    ] {
        let answer = client.ask(method, path, &[header]);
        assert!(answer.status() == status && answer.body().contains(reason), "{method} {path}: {}", answer.body());
    }
    client.send(
        "\nSETUP /door RTSP/1.0\ncseq:1\ntransport: RTP/AVP;multicast, RTP/AVP/TCP\n\n\
         SET_PARAMETER * RTSP/1.0\nCSeq: 2\nContent-Length: 4\n\npingPLAY /door RTSP/1.0\nCSeq: 3\n\n",
    );
    let answers = [(); 3].map(|()| client.answer());
    assert_eq!(answers.each_ref().map(|one| (one.status(), one.header("CSeq"))), [(200, "1"), (200, "2"), (200, "3")]);
    assert!(answers[0].parameter("Transport", "interleaved") == "0-1" && client.packets.is_empty());
    client.picture();
    let second = client.ask("SETUP", "/yard", &["Transport: RTP/AVP/TCP;interleaved=0-1"]);
    assert!(
        second.parameter("Transport", "interleaved") == "2-3"
            && second.header("Session") != answers[0].header("Session")
    );
}

#[test]
fn reports_give_the_frames_own_times_and_the_clock_runs_on_through_pauses() {
    let Some((_rig, served)) = serve_grey("") else { return };
    let (mut client, mut jpegs) = (RtspReader::connect(&served.address), served.http.get("/views/door/stream"));
    let ssrc = u32::from_str_radix(client.ask("SETUP", "/door", &[TCP]).parameter("Transport", "ssrc"), 16).unwrap();
    let playing = client.ask("PLAY", "/door", &[]);
    let [(1, report), (0, first)] = [(); 2].map(|()| client.packet().unwrap()) else { panic!("no report comes first") };
    assert_eq!((rtcp_types(&report), word(&report, 4), word(&first, 8)), (REPORT.to_vec(), ssrc, ssrc));
    let announced = ["seq", "rtptime"].map(|key| playing.parameter("RTP-Info", key).parse::<u32>().unwrap());
    assert_eq!((announced, first[12] & 31), ([sequence_number(&first).into(), word(&first, 4)], 7));

    // Each report is exact for the picture after it, which the MJPEG stream dates too unless it has skipped that frame.
    let (mut report, mut captured) = (report, 0.0);
    for attempt in 0.. {
        let reported = wall_time(&report, client.picture());
        while captured < reported - 1e-3 {
            captured = jpegs.part().0;
        }
        if (captured - reported).abs() < 1e-3 {
            break;
        }
        assert!(attempt < 10, "{reported} is no frame's time, unlike {captured}");
        report = std::iter::from_fn(|| client.packet()).find(|(channel, _)| *channel == 1).unwrap().1;
    }
    drop(jpegs);

    for restarts_encoder in [false, true] {
        let (last, other) = (client.picture(), (!restarts_encoder).then(|| RtspReader::play(&served.address, "/door")));
        assert_eq!(client.ask("PAUSE", "/door", &[]).status(), 200);
        let last = client.packets.drain(..).rfind(|(channel, _)| *channel == 0).map_or(last, |(_, rtp)| word(&rtp, 4));
        served.await_metric("encoders", f64::from(u8::from(other.is_some())));
        assert!(client.ask("PLAY", "/door", &[]).status() == 200 && client.packets.is_empty());
        let [(_, new_report), (_, resumed)] = [(); 2].map(|()| client.packet().unwrap());
        let drift = wall_time(&new_report, word(&resumed, 4)) - wall_time(&report, word(&resumed, 4));
        assert!(seconds_between(last, word(&resumed, 4)) > 0.0 && resumed[12] & 31 == 7);
        // The clip's clock falls behind on a machine that is too slow for it, but it never runs ahead.
        assert!(drift > -0.5, "{drift}");
    }
}

#[test]
fn udp_goes_only_to_the_client_outlives_its_connection_and_ends_with_its_port() {
    let Some((_rig, served)) = serve_grey("") else { return };
    let [rtp, rtcp] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let [port, rtcp_port] = [&rtp, &rtcp].map(|socket| socket.local_addr().unwrap().port());
    let bystander = UdpSocket::bind(("127.0.0.2", port)).unwrap();
    let offer = format!("Transport: RTP/AVP;unicast;destination=127.0.0.2;client_port={port}-{rtcp_port}");
    let set_up = RtspReader::connect(&served.address).ask("SETUP", "/door", &[&offer]);
    let session = format!("Session: {}", set_up.header("Session"));
    assert_eq!(RtspReader::connect(&served.address).ask("PLAY", "/door", &[&session]).status(), 200);
    let receive = |socket: &UdpSocket| {
        let mut packet = [0; 1500];
        let (len, from) = socket.set_read_timeout(Some(TIMEOUT)).and_then(|()| socket.recv_from(&mut packet)).unwrap();
        (packet[..len].to_vec(), from.port())
    };
    let ((report, report_port), (first, first_port)) = (receive(&rtcp), receive(&rtp));
    assert_eq!(set_up.parameter("Transport", "server_port"), format!("{first_port}-{report_port}"));
    assert!(rtcp_types(&report) == REPORT && first_port % 2 == 0);
    (1..20).for_each(|step| assert_eq!(sequence_number(&receive(&rtp).0), sequence_number(&first).wrapping_add(step)));
    assert!(bystander.set_nonblocking(true).and_then(|()| bystander.recv(&mut [0; 9])).is_err());
    drop(rtp);
    served.await_metric("rtsp_server_timeouts_total", 1.0);
    served.await_metric("encoders", 0.0);
    while rtcp_types(&receive(&rtcp).0) != GOODBYE {}
}

#[test]
fn readers_share_an_encoder_stay_through_a_resize_and_end_with_their_view() {
    let Some((_rig, served)) = serve_grey("") else { return };
    let [mut door, also_door, sub, mut yard] =
        ["/door", "/", "/door/sub", "/yard"].map(|path| RtspReader::play(&served.address, path));
    assert_eq!(["encoders", "rtsp_server_readers"].map(|name| served.http.metric(name)), [3.0, 4.0]);
    let mut next_sps =
        || std::iter::from_fn(|| yard.packet()).find(|(at, rtp)| *at == 0 && rtp[12] & 31 == 7).unwrap().1;
    let before = next_sps();
    assert_eq!(served.http.request("PATCH", "/api/views/yard", &[], r#"{"size": "48x48"}"#).status, 200);
    assert!((0..100).any(|_| next_sps()[12..] != before[12..]));
    assert_eq!(door.ask("TEARDOWN", "/door", &[]).status(), 200);
    assert!(served.http.request("DELETE", "/api/views/door", &[], "").status < 300);
    for reader in [also_door, sub] {
        assert_eq!(reader.await_end().map(|(channel, last)| (channel, rtcp_types(&last))), Some((1, GOODBYE.to_vec())));
    }
    yard.picture();
    drop(yard);
    ["encoders", "rtsp_server_sessions", "clients"].into_iter().for_each(|name| served.await_metric(name, 0.0));
}

#[test]
fn either_token_plays_until_a_reload_revokes_it() {
    let Some((rig, served)) = serve_grey("token = 'steer'\nwatch_token = 'watch'") else { return };
    let mut watcher = RtspReader::connect(&served.address);
    for (method, header) in [("DESCRIBE", "A: b"), ("SETUP", TCP), ("DESCRIBE", "Authorization: Basic eDp3cm9uZw==")] {
        let refusal = watcher.ask(method, "/absent", &[header]);
        let offers = |scheme| refusal.header("WWW-Authenticate").contains(&format!("{scheme} realm=\"warpline\""));
        assert!(refusal.status() == 401 && offers("Digest") && offers("Basic"));
    }
    for method in ["SETUP", "PLAY"] {
        assert_eq!(watcher.ask(method, "/door", &[TCP, "Authorization: Basic eDp3YXRjaA=="]).status(), 200);
    }
    let mut steerer = RtspReader::play(&served.address, "/door?token=steer");
    watcher.picture();
    rig.write("cam.toml", "token = 'steer'\nwatch_token = 'other'");
    assert!(served.http.reload().contains("in effect"));
    watcher.await_end();
    served.await_metric("rtsp_server_readers", 1.0);
    served.await_metric("failed_logins_total", 1.0);
    assert_eq!(steerer.ask("PAUSE", "/door", &[]).status(), 200);
}

#[test]
fn it_needs_no_http_port_and_waits_for_a_busy_one_of_its_own() {
    let Some(rig) = outside::ffmpeg().map(|_| with_clip()) else { return };
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let arguments = format!("--backend cpu {GREY_VIEWS} -o latest.jpg --rtsp-listen {}", taken.local_addr().unwrap());
    let waiting = Served::spawn(&mut rig.command(&arguments));
    waiting.await_log("choose another port with --rtsp-listen");
    drop(taken);
    let served = RtspServed::of(waiting);
    RtspReader::play(&served.address, "/door").picture();
    assert!(!served.http.log().contains("http://"));
}
