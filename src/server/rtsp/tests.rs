//! Tests the lifetimes of sessions and connections, and the pacing of UDP, on a paused clock.

use std::net::UdpSocket;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::{Instant, sleep};

use super::methods::MAX_WAIT_FOR_PLAY;
use super::mock::{MockServer, keyframe};
use super::session::SESSION_TIMEOUT;
use super::udp::PacketPacer;
use crate::base::limits::{MAX_BODY_BYTES, MAX_HEADER_BYTES, MAX_REQUEST_TIME, MAX_STALL};
use crate::media::audio::{AudioCodec, AudioFormat};
use crate::settings::Access;

const SECOND: Duration = Duration::from_secs(1);
const TCP: &str = "Transport: RTP/AVP/TCP\r\n";

/// Sends a request, and returns the response's head. Packets that come first are passed over.
async fn ask(client: &mut DuplexStream, line: &str, headers: &str) -> String {
    client.write_all(format!("{line} RTSP/1.0\r\nCSeq: 1\r\n{headers}\r\n").as_bytes()).await.unwrap();
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        match client.read_u8().await.unwrap() {
            b'$' if head.is_empty() => {
                let (_channel, len) = (client.read_u8().await, client.read_u16().await.unwrap());
                client.read_exact(&mut vec![0; len.into()]).await.unwrap();
            }
            byte => head.push(byte.into()),
        }
    }
    client.read_exact(&mut vec![0; field(&head, "Content-Length: ").parse().unwrap_or(0)]).await.unwrap();
    head
}

fn field<'a>(head: &'a str, start: &str) -> &'a str {
    head.split_once(start).and_then(|(_, rest)| rest.split([';', '-', '\r']).next()).unwrap_or_default()
}

/// Plays the video of a view, and returns the connection and the response to SETUP.
async fn play(server: &MockServer, transport: &str) -> (DuplexStream, String) {
    let mut client = server.connect(Some(1)).await;
    let set_up = ask(&mut client, "SETUP /door", transport).await;
    assert!(ask(&mut client, "PLAY /door", "").await.starts_with("RTSP/1.0 200"), "{set_up}");
    (client, set_up)
}

fn udp_transport(socket: &UdpSocket) -> String {
    format!("Transport: RTP/AVP;unicast;client_port={0}-{0}\r\n", socket.local_addr().unwrap().port())
}

/// Returns the number of whole seconds until the server closes the connection, and what it sends meanwhile.
async fn await_close(mut client: DuplexStream) -> (u64, String) {
    let (start, mut rest) = (Instant::now(), Vec::new());
    client.read_to_end(&mut rest).await.unwrap();
    (start.elapsed().as_secs(), String::from_utf8_lossy(&rest).into_owned())
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_keep_alive_keeps_a_udp_session_and_silence_ends_it() {
    let (server, socket) = (MockServer::new(Access::default()), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (mut client, set_up) = play(&server, &udp_transport(&socket)).await;
    let session = format!("Session: {}\r\n", field(&set_up, "Session: "));
    let rtcp_port = field(&set_up, "server_port=").parse::<u16>().unwrap() + 1;
    for kind in ["OPTIONS", "GET_PARAMETER", "SET_PARAMETER", "PLAY", "unnamed", "$", "RTCP", "reconnected", "OPTIONS"]
    {
        sleep(SESSION_TIMEOUT).await;
        assert_eq!(server.stats.readers.get(), 1, "the keep-alive before {kind} has failed");
        match kind {
            "unnamed" => drop(ask(&mut client, "OPTIONS *", "").await),
            "$" => client.write_all(b"$\x01\0\x01a").await.unwrap(),
            "RTCP" => _ = socket.send_to(&[0x80, 201, 0, 1, 0, 0, 0, 1], ("127.0.0.1", rtcp_port)).unwrap(),
            "reconnected" => {
                let stranger = ask(&mut server.connect(Some(2)).await, "TEARDOWN /door", &session).await;
                assert!(stranger.starts_with("RTSP/1.0 454"), "{stranger}");
                client = server.connect(Some(1)).await;
                ask(&mut client, "GET_PARAMETER /door", &session).await;
            }
            method => assert!(ask(&mut client, &format!("{method} /door"), &session).await.starts_with("RTSP/1.0 200")),
        }
    }
    assert_eq!(await_close(client).await.0, 65);
    assert_eq!((server.stats.timeouts.get(), server.stats.sessions.get(), server.subscribers.is_empty()), (1, 0, true));
}

#[tokio::test(start_paused = true)]
async fn a_tcp_reader_stays_while_it_reads_and_is_dropped_when_it_stalls() {
    let server = MockServer::new(Access::default());
    let ((mut reading, _), _stalled) = (play(&server, TCP).await, play(&server, TCP).await);
    let (mut paused, _) = play(&server, TCP).await;
    ask(&mut paused, "PAUSE /door", "").await;
    tokio::spawn(async move { tokio::io::copy(&mut reading, &mut tokio::io::sink()).await });
    for second in 1..200 {
        server.subscribers.for_each(|subscriber| _ = subscriber.offer(keyframe(SECOND * second, 100_000)));
        sleep(SECOND).await;
        if SECOND * (second + 1) == MAX_STALL {
            assert!(server.stats.stalled.get() == 0 && server.stats.lost_pictures.get() > 0);
        }
    }
    let stats = &server.stats;
    assert_eq!((stats.readers.get(), stats.sessions.get(), stats.stalled.get(), stats.timeouts.get()), (1, 1, 1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_refused_setup_has_the_status_of_rfc_2326_and_changes_nothing() {
    let server = MockServer::new(Access::default());
    let mut client = server.connect(None).await;
    let session = format!("Session: {}\r\n", field(&ask(&mut client, "SETUP /door", TCP).await, "Session: "));
    let (over_tcp, multicast) = (format!("{session}{TCP}"), format!("{session}Transport: RTP/AVP;multicast\r\n"));
    assert!(ask(&mut client, "SETUP /door", &over_tcp).await.contains("interleaved=0-1"));
    assert!(ask(&mut client, "SETUP /yard", &over_tcp).await.starts_with("RTSP/1.0 459"));
    assert!(ask(&mut client, "SETUP /door", &multicast).await.starts_with("RTSP/1.0 461"));
    assert!(ask(&mut client, "PLAY /door", &session).await.contains("RTP-Info: url=/door;"));
    let refusal = ask(&mut client, "SETUP /door/trackID=1", &over_tcp).await;
    assert!(refusal.starts_with("RTSP/1.0 455") && field(&refusal, "Allow: ").contains("PAUSE"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn a_session_that_has_never_played_ends_without_a_goodbye() {
    let server = MockServer::new(Access::default());
    let mut client = server.connect(None).await;
    ask(&mut client, "SETUP /door", TCP).await;
    assert_eq!(await_close(client).await, (65, String::new()));
}

#[tokio::test(start_paused = true)]
async fn an_encoder_waits_for_play_but_not_for_long() {
    let server = MockServer::new(Access::default());
    let mut client = server.connect(None).await;
    ask(&mut client, "DESCRIBE /door", "").await;
    sleep(MAX_WAIT_FOR_PLAY - SECOND).await;
    assert!(!server.subscribers.is_empty());
    sleep(2 * SECOND).await;
    assert!(server.subscribers.is_empty());
    assert_eq!(await_close(client).await.0, (SESSION_TIMEOUT - MAX_WAIT_FOR_PLAY - SECOND).as_secs());
}

#[tokio::test(start_paused = true)]
async fn requests_past_the_limits_are_refused_at_once_and_slow_ones_in_time() {
    let (server, line) = (MockServer::new(Access::default()), "OPTIONS * RTSP/1.0\r\n");
    for (sent, seconds, answer) in [
        (String::new(), MAX_REQUEST_TIME.as_secs(), ""),
        (line.to_owned(), MAX_REQUEST_TIME.as_secs(), "RTSP/1.0 408"),
        ("a".repeat(MAX_HEADER_BYTES), 0, "RTSP/1.0 413"),
        (line.to_owned() + &"a: b\r\n".repeat(101), 0, "RTSP/1.0 413"),
        (format!("{line}Content-Length: {}\r\n\r\n", MAX_BODY_BYTES + 1), 0, "RTSP/1.0 413"),
        (format!("{line}Content-Length: -1\r\n\r\n"), 0, "RTSP/1.0 400"),
        ("POST / HTTP/1.1\r\n".to_owned(), 0, "RTSP/1.0 400"),
        ("\x16\x03\x01".to_owned(), 0, "RTSP/1.0 400"),
    ] {
        let mut client = server.connect(None).await;
        client.write_all(sent.as_bytes()).await.unwrap();
        let (waited, response) = await_close(client).await;
        assert_eq!((waited, response.get(..12).unwrap_or_default()), (seconds, answer), "{:.40}", sent);
    }
}

#[tokio::test(start_paused = true)]
async fn new_sound_ends_only_the_readers_who_could_not_ask_for_it() {
    let server = MockServer::new(Access::default());
    let _declined = play(&server, TCP).await;
    server.pipeline.sound.set_format(None);
    let (unaware, _) = play(&server, TCP).await;
    sleep(2 * SECOND).await;
    assert_eq!(server.stats.readers.get(), 2);
    server.pipeline.sound.set_format(AudioFormat::g711(AudioCodec::MuLaw, 8000, 1));
    assert_eq!((await_close(unaware).await.0, server.stats.sessions.get()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn the_pacer_spreads_a_keyframe_and_keeps_up_with_any_bitrate() {
    for (picture_bytes, pictures, expected_millis) in [(400_000, 1, 90..=100), (1_000_000, 90, 750..=1200)] {
        let (mut pacer, start) = (PacketPacer::new(), Instant::now());
        for _ in 0..pictures {
            pacer.note_picture(picture_bytes, 30.0);
            for _ in 0..picture_bytes / 20_000 {
                pacer.wait(20_000).await;
            }
        }
        assert!(expected_millis.contains(&start.elapsed().as_millis()), "{:?}", start.elapsed());
    }
}
