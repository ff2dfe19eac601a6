//! Tests what slow and stalled HTTP clients cost in memory, and how old their pictures are.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, UNIX_EPOCH};

use socket2::{Domain, Socket, Type};

use crate::limits::is_emulated;
use crate::rig::Rig;
use crate::served::{HttpResponse, Served, eventually};

/// Requests a stream through a small receive buffer, so that what waits for the client waits at the server.
fn request(served: &Served, path: &str) -> TcpStream {
    request_through(4096, served, path)
}

fn request_through(receive_buffer: usize, served: &Served, path: &str) -> TcpStream {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_recv_buffer_size(receive_buffer).unwrap();
    socket.connect(&served.address.parse::<SocketAddr>().unwrap().into()).unwrap();
    let mut socket = TcpStream::from(socket);
    write!(socket, "GET {path} HTTP/1.1\r\nHost: {}\r\n\r\n", served.address).unwrap();
    socket
}

#[test]
fn two_hundred_stalled_clients_of_raw_1080p_video_cost_little_memory_and_it_comes_back() {
    // An emulator's own memory would be counted, and it renders too few frames to reach the limit.
    if is_emulated() {
        return;
    }
    let rig = Rig::new();
    let views = "--view name=big,size=1920x1080,projection=source --view name=small,size=32x32";
    let served = Served::start(&rig, &format!("-i demo,size=64x64 --backend cpu {views}"));
    let mut healthy = served.get("/views/small/stream?fps=1");
    healthy.take("--boundarydonotcross\r\n".len());
    served.get("/views/big/stream.y4m").take(4 << 20);
    let before = served.megabytes("VmRSS");
    // Clients that join on different frames stall on different pictures, which is the worst case.
    let join_in_pairs = |_| {
        let frames = served.metric("frames_total");
        eventually("a frame", || (served.metric("frames_total") > frames).then_some(()));
        [(); 2].map(|()| request(&served, "/views/big/stream.y4m"))
    };
    let stalled: Vec<_> = (0..100).map(join_in_pairs).collect();
    served.await_log("slow clients hold over 64 MiB of pictures");
    assert!(served.metric("http_stalled_total") > 100.0);
    let peak = served.megabytes("VmHWM");
    assert!((before + 50..200).contains(&peak), "from {before} MB to {peak} MB");
    drop(stalled);
    eventually("the memory to come back", || (served.megabytes("VmRSS") < before + 20).then_some(()));
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    while healthy.part().0 < now {}
}

#[test]
fn stalled_clients_at_different_rates_do_not_each_keep_a_picture() {
    if is_emulated() {
        return;
    }
    let rig = Rig::new();
    let served =
        Served::start(&rig, "-i demo,size=64x64 --backend cpu --view name=big,size=1920x1080,projection=source");
    // Each client's second picture is another frame, from the second to the seventh second.
    let join =
        |index| request(&served, &format!("/views/big/stream.y4m?fps={}", 1.0 / (2.0 + 0.025 * f64::from(index))));
    let _stalled: Vec<_> = (0..200).map(join).collect();
    eventually("most pictures to be dropped", || (served.metric("skipped_pictures_total") > 150.0).then_some(()));
    let peak = served.megabytes("VmHWM");
    assert!(peak < 200, "{peak} MB");
}

#[test]
fn no_more_than_one_picture_waits_for_a_client_that_has_paused() {
    // An emulator does not pass on how many bytes a socket has not sent.
    if is_emulated() {
        return;
    }
    let rig = Rig::new();
    let served = Served::start(&rig, "-i demo,size=512x512 --backend cpu --view name=v,size=480x360");
    let mut stream = HttpResponse::read(request(&served, "/views/v/stream"));
    stream.take("--boundarydonotcross\r\n".len());
    assert!((8_000..32_000).contains(&stream.part().1.len()), "several pictures must fit the socket's queue");
    for _ in 0..3 {
        let frames = served.metric("frames_total");
        eventually("ten frames", || (served.metric("frames_total") > frames + 10.0).then_some(()));
        std::thread::sleep(Duration::from_millis(100));
        let times = [(); 2].map(|()| stream.part().0);
        assert!(times[1] - times[0] > 5.0 / 30.0, "the second picture has waited too: {times:?}");
    }
}

#[test]
fn a_slow_client_s_own_buffer_is_not_kept_full_of_old_pictures() {
    // An emulator does not pass on what the kernel knows of the client's window.
    if is_emulated() {
        return;
    }
    let rig = Rig::new();
    let served = Served::start(&rig, "-i demo,size=64x64 --backend cpu --view name=v,size=64x64");
    let socket = request_through(32 << 10, &served, "/views/v/stream.y4m");
    let mut stream = HttpResponse::read(socket.try_clone().unwrap());
    let frame_len = "FRAME\n".len() + 64 * 64 * 3 / 2;
    let buffered = || socket.peek(&mut vec![0; 1 << 20]).unwrap();
    let mut most = 0;
    for _ in 0..40 {
        stream.take(frame_len);
        std::thread::sleep(Duration::from_millis(70));
        most = most.max(buffered());
    }
    // A client that stops reading is still sent pictures, which shows how much more its buffer could have held.
    eventually("the buffer to fill", || (buffered() > most + frame_len).then_some(()));
}
