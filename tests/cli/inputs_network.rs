//! Tests network cameras as inputs, with a small mock HTTP server and with MediaMTX.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::camera::Camera;
use crate::clips::child_decoders;
use crate::inputs::PLAIN;
use crate::outside;
use crate::rig::{Outcome, Rig, shown_frames};
use crate::served::{Served, eventually};
use crate::signals::{Running, wait_until};

/// Starts a server that replies to each request with `answer(request)`, in small pieces. Returns its address.
pub fn serve(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            for piece in answer(&lines.collect::<Vec<_>>().join("\n")).chunks(200) {
                let _ = socket.write_all(piece);
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    });
    address
}

/// Returns a JPEG with the same grey as frame 20 of `grey_clip`.
fn jpeg() -> Vec<u8> {
    let mut file = Vec::new();
    let picture = image::RgbImage::from_pixel(32, 32, [100; 3].into());
    image::codecs::jpeg::JpegEncoder::new(&mut file).encode_image(&picture).unwrap();
    file
}

#[test]
fn http_cameras_are_read_however_they_frame_their_pictures() {
    let address = serve(|request| {
        let (jpeg, stream) = (jpeg(), "HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n");
        let part = |body: &[u8]| [b"--b\r\nContent-Type: image/jpeg\r\n\r\n", body, b"\0\0\r\n"].concat();
        let parts = [part(&jpeg[..jpeg.len() - 6]), part(&jpeg), part(&jpeg)].concat();
        let chunk = |bytes: &[u8]| [format!("{:X};x\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat();
        let (head, body) = match request.split(' ').nth(1).unwrap() {
            // The base64 text is `me:p@ss`.
            _ if !request.contains("Authorization: Basic bWU6cEBzcw==") => ("HTTP/1.0 401 No\r\n".to_owned(), vec![]),
            "/plain" => (format!("{stream}Content-Length: 0\r\n"), parts),
            "/chunked" => {
                (format!("{stream}Transfer-Encoding: chunked\r\n"), parts.chunks(99).flat_map(chunk).collect())
            }
            _ => (format!("HTTP/1.0 200 OK\ncontent-type : image/JPEG\nContent-Length: {}\n", jpeg.len()), jpeg),
        };
        [head.as_bytes(), b"\r\n", &body].concat()
    });
    let rig = Rig::new();
    for path in ["plain", "chunked", "snapshot,fps=50"] {
        let outcome = rig.run(&format!("{PLAIN} -i http://me:p@ss@{address}/{path} --frames 3 -o -")).expect(0, "");
        let frames = shown_frames(&outcome.stdout);
        assert!(!frames.is_empty() && frames.iter().all(|&frame| frame == 20), "{path}: {frames:?}");
        assert_eq!(outcome.stderr.contains("cut off"), !path.starts_with("snapshot"), "{}", outcome.stderr);
    }
    rig.run(&format!("lens auto -i http://me:wrong@{address}/plain")).expect(1, "401; check the user and the password");
}

/// Returns whether a request answers our Digest challenge for `me:pw`, as RFC 7616 says.
fn has_digest_login(request: &str) -> bool {
    let field = |name: &str| {
        let value = request.split_once(&format!(" {name}="))?.1.split([',', '\n']).next()?;
        Some(value.trim_matches('"'))
    };
    let hash = |text: String| hex::encode(Sha256::digest(text));
    let (Some(uri), Some(count), Some(nonce)) = (field("uri"), field("nc"), field("cnonce")) else { return false };
    let wanted =
        hash(format!("{}:n:{count}:{nonce}:auth:{}", hash("me:cam:pw".to_owned()), hash(format!("GET:{uri}"))));
    field("response") == Some(&wanted)
}

#[test]
fn digest_logins_and_redirects_need_no_other_program() {
    let address = serve(|request| {
        let (jpeg, path) = (jpeg(), request.split(' ').nth(1).unwrap());
        let part = |body: &[u8]| [b"--b\r\nContent-Type: image/jpeg\r\n\r\n", body, b"\r\n"].concat();
        let (head, body) = match path {
            "/moved" => ("302 Found\r\nLocation: /snapshot", vec![]),
            _ if !has_digest_login(request) => (
                "401 No\r\nWWW-Authenticate: Digest realm=\"cam\", qop=\"auth\", nonce=\"n\", algorithm=SHA-256",
                vec![],
            ),
            "/snapshot" => ("200 OK\r\nContent-Type: image/jpeg", jpeg),
            _ => {
                let parts = [part(&jpeg[..jpeg.len() - 6]), part(&jpeg), part(&jpeg)].concat();
                ("200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b", parts)
            }
        };
        [format!("HTTP/1.0 {head}\r\n\r\n").as_bytes(), &body].concat()
    });
    let rig = Rig::new();
    for (path, words) in [("snapshot,fps=50", " 0 bad"), ("moved,fps=50", " 0 bad"), ("stream", "cut off")] {
        let outcome = rig.run(&format!("{PLAIN} -i http://me:pw@{address}/{path} --frames 3 -o -")).expect(0, words);
        assert!(shown_frames(&outcome.stdout).ends_with(&[20]) && !outcome.stderr.contains("ffmpeg"), "{path}");
    }
    rig.run(&format!("lens auto -i http://me:wrong@{address}/stream")).expect(1, "check the user and the password");
}

#[test]
fn a_camera_that_is_asked_seldom_is_healthy_between_its_frames() {
    let address = serve(|_| [b"HTTP/1.0 200 OK\r\nContent-Type: image/jpeg\r\n\r\n".as_slice(), &jpeg()].concat());
    let rig = Rig::new();
    let served = Served::start(&rig, &format!("{PLAIN} -i http://{address}/,fps=0.2"));
    eventually("the first frame", || (served.get("/healthz").status == 200).then_some(()));
    eventually("the second frame", || {
        assert_eq!(served.get("/healthz").status, 200);
        (served.metric("frames_total") >= 2.0).then_some(())
    });
}

#[test]
fn a_camera_that_comes_late_and_leaves_soon_has_its_loss_logged() {
    let (rig, camera) = (Rig::new(), Camera::start(0));
    let served = Served::start(&rig, &camera.arguments());
    served.await_log("Trying again");
    camera.set_side(32);
    served.await_log("frames are coming");
    camera.set_side(0);
    eventually("the loss", || served.log().split_once("frames are coming")?.1.contains("Trying again").then_some(()));
}

#[test]
fn other_content_goes_to_a_child() {
    let Some(mut ffmpeg) = outside::ffmpeg() else { return };
    let clip = Outcome::of(ffmpeg.args("-f lavfi -i color=0x646464:s=32x32:d=0.4 -f mpegts -".split(' '))).stdout;
    let address = serve(move |_| [b"HTTP/1.0 200 OK\r\nContent-Type: video/mp2t\r\n\r\n".as_slice(), &clip].concat());
    let outcome = Rig::new().run(&format!("{PLAIN} -i http://{address}/a?token=abc --frames 1 -o -")).expect(0, "");
    assert_eq!(shown_frames(&outcome.stdout), [20]);
}

#[test]
fn a_silent_server_times_out_and_keeps_no_signal_waiting() {
    let (rig, listener) = (Rig::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let service = Running::start(&mut rig.command(&format!("{PLAIN} -i {url},timeout=600 -o a.jpg")));
    let _held = listener.accept().unwrap();
    assert!(service.stop("TERM").contains("done on"));
    rig.run(&format!("lens auto -i {url},timeout=0.2")).expect(1, "the server is silent");
}

#[test]
fn rtsp_comes_back_with_its_server() {
    let (rig, Some(mut mediamtx), Some(mut camera)) = (Rig::new(), outside::mediamtx(), outside::ffmpeg()) else {
        return;
    };
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let users = "[{user: me, pass: 'hunter2!', permissions: [{action: publish}, {action: read}]}]";
    let settings = format!("rtspAddress: {address}\nrtspTransports: [tcp]\nauthInternalUsers: {users}\n");
    rig.write("server.yml", settings + "rtmp: no\nhls: no\nwebrtc: no\nsrt: no\npaths: {cam: {}}\n");
    let url = format!("rtsp://me:hunter2!@{address}/cam");
    mediamtx.arg(rig.path("server.yml")).current_dir(rig.path("")).stdout(Stdio::null());
    let ffmpeg_arguments = "-v error -f lavfi -i sine=r=8000 -re -f lavfi -i color=0x28c83c:s=64x64:r=15,format=rgb24 -map 0 -map 1 \
        -vf scale=out_color_matrix=bt709,format=yuv420p -colorspace bt709 -c:a pcm_alaw -c:v libx264 -tune zerolatency -g 5";
    camera.args(ffmpeg_arguments.split(' ')).args(["-rtsp_transport", "tcp", "-f", "rtsp", &url]);

    let decoders = child_decoders();
    let read = |name| Running::start(&mut rig.command(&format!("{PLAIN} -i {url},decoder={name} -o {name}.png")));
    let services: Vec<_> = decoders.iter().map(read).collect();
    for _ in 0..2 {
        let _server = Running(mediamtx.spawn().unwrap());
        wait_until(30, || TcpStream::connect(address).is_ok());
        let _camera = Running::start(&mut camera);
        for name in decoders.iter().map(|name| format!("{name}.png")) {
            // Twelve pictures are more than can still be in flight from before the server's restart.
            for _ in 0..12 {
                wait_until(60, || fs::rename(rig.path(&name), rig.path("seen.png")).is_ok());
            }
            let seen = rig.picture("seen.png").get_pixel(8, 8).0;
            assert!(seen.iter().zip([40, 200, 60]).all(|(seen, sent)| seen.abs_diff(sent) <= 4), "{name}: {seen:?}");
        }
    }
    for log in services.into_iter().map(|service| service.stop("INT")) {
        assert!(log.contains("frames are coming") && log.contains("me:***@") && !log.contains("hunter2"), "{log}");
    }
}
