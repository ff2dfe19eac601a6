//! Tests `warpline health`, the health check of a container.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use crate::outside::need;
use crate::rig::{Outcome, Rig};
use crate::served::{CLIP, Served, eventually, with_clip};

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[test]
fn a_service_with_frames_is_healthy_without_its_token() {
    let rig = with_clip();
    rig.write("token", "secret");
    let served = Served::start(&rig, &format!("{CLIP} --token-file token"));
    let port = served.address.rsplit_once(':').unwrap().1;
    // An image names every address, and an environment file may leave quotes around that.
    for listen in [served.address.clone(), format!("0.0.0.0:{port}"), format!("\":{port}\"\r")] {
        let healthy = || {
            Some(Outcome::of(rig.command("health").env("WARPLINE_LISTEN", &listen)))
                .filter(|outcome| outcome.status == Some(0))
        };
        assert_eq!(eventually("health", healthy).stdout, b"ok\n");
    }
}

#[test]
fn a_service_without_its_camera_is_only_alive() {
    let rig = Rig::new();
    let served = Served::start(&rig, &format!("-i http://127.0.0.1:{}/absent", free_port()));
    rig.run(&format!("health --listen {}", served.address)).expect(1, "no frames");
    assert_eq!(
        rig.run(&format!("health --alive --listen {}", served.address)).expect(0, "").stdout,
        b"alive, but no frames\n"
    );
}

#[test]
fn a_hung_gpu_is_not_alive_but_a_camera_that_is_down_as_long_is() {
    let Some(simulator) = need("simulator", std::env::var("WARPLINE_TEST_SIMULATOR").ok()) else { return };
    let rig = with_clip();
    let waiting = Served::start(&rig, &format!("-i http://127.0.0.1:{}/absent", free_port()));
    let mut command = rig.command(&format!("{CLIP} --backend cuda --view size=16x16 -o out.jpg --listen 127.0.0.1:0"));
    command.env("LD_LIBRARY_PATH", format!("{simulator}/10.2")).env("XAVIER_SIM_FAIL", "cuLaunchKernel:-2@10");
    let hung = Served::spawn(&mut command).listening();
    let ask = |served: &Served| rig.run(&format!("health --alive --listen {}", served.address));
    let start = Instant::now();
    loop {
        ask(&waiting).expect(0, "");
        if ask(&hung).status != Some(0) || start.elapsed().as_secs() > 90 {
            break;
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    assert!(start.elapsed().as_secs() >= 30);
    ask(&hung).expect(1, "the pipeline has hung; restart the service");
    ask(&waiting).expect(0, "");
}

#[test]
fn an_absent_silent_or_foreign_server_is_not_alive() {
    let rig = Rig::new();
    rig.run(&format!("health --alive --listen {}", free_port())).expect(1, "start the service");
    rig.run("health --listen camera:80").expect(2, "not an IP address");
    for (reply, words) in [
        (None, "no answer in 4 s"),
        (Some("HTTP/1.1 404 No\r\n\r\n"), "status 404"),
        (Some("RTSP/1.0 200 OK\r\n\r\n"), "not HTTP"),
    ] {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let Some(reply) = reply else { return };
                let mut socket = server.accept().unwrap().0;
                assert!(socket.read(&mut [0; 1024]).unwrap() > 0);
                socket.write_all(reply.as_bytes()).unwrap();
            });
            rig.run(&format!("health --alive --listen {address}")).expect(1, words);
        });
    }
}
