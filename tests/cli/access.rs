//! Tests access control: tokens, origins and host names.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::rig::{Outcome, Rig};
use crate::served::{CLIP, HttpResponse, Served, with_clip};

const SECRET: &str = "s3+cr/et=";

/// Returns whether a request with this query and these headers may steer, or the status that rejects it.
fn may_steer(served: &Served, query: &str, headers: &[&str]) -> Result<bool, u16> {
    let answer = served.request("GET", &format!("/api/access{query}"), headers, "");
    if answer.status == 200 { Ok(answer.json()["steer"] == true) } else { Err(answer.status) }
}

#[test]
fn tokens_open_what_they_should_and_are_never_shown() {
    let rig = with_clip();
    rig.write("site/token", format!("\u{feff}{SECRET}\r\n"));
    rig.write("site/cam.toml", "token_file = 'token'\nwatch_token = 'onlooker'\n");
    let mut command = rig.command(&format!("{CLIP} --view size=8x8 -c site/cam.toml --listen 127.0.0.1:0"));
    let served = Served::spawn(command.env("RUST_LOG", "trace")).listening();
    for path in ["/", "/page/x", "/stream", "/snapshot", "/source/stream", "/state", "/metrics", "/api/views", "/x"] {
        let answer = served.get(path);
        assert_eq!((answer.status, answer.header("Www-Authenticate")), (401, Some("Basic realm=\"warpline\"")));
    }
    assert_eq!(served.get("/snapshot?token=onlooker").status, 200);
    assert_ne!(served.get("/healthz").status, 401);
    for (query, headers, expected) in [
        ("?token=s3+cr/et=", [].as_slice(), Ok(true)),
        ("?token=s3%2Bcr%2Fet%3D", &["Host: any.example"], Ok(true)),
        ("", &["Authorization: bearer s3+cr/et="], Ok(true)),
        ("", &["Authorization: Basic eDpvbmxvb2tlcg=="], Ok(false)),
        ("", &["Host: cam:81", "Cookie: a=b; warpline81=b25sb29rZXI"], Ok(false)),
        ("?token=onlooker", &["Authorization: Bearer s3+cr/et="], Ok(false)),
        ("?token=s3+cr/et", &[], Err(401)),
        ("?token=", &["Authorization: Basic !"], Err(401)),
        ("", &["Authorization: Bearer s3+cr/et=", "Origin: http://other.example"], Err(403)),
    ] {
        assert_eq!(may_steer(&served, query, headers), expected, "{query} {headers:?}");
    }
    assert_eq!(served.request("PATCH", "/api/views/view1?token=onlooker", &[], "{}").status, 403);
    let report = String::from_utf8(rig.run("check -c site/cam.toml").expect(0, "").stdout).unwrap();
    assert!(report.contains("site/token\"") && report.contains("# watch_token is set"), "{report}");
    rig.write("broken.toml", "token = onlooker\n");
    for text in [report, served.log(), rig.run("check -c broken.toml").expect(2, "line 1").stderr] {
        assert!(!text.contains(SECRET) && !text.contains("onlooker"), "{text}");
    }
}

#[test]
fn without_a_token_only_our_own_names_and_pages_are_served() {
    let rig = with_clip();
    let served = Served::start(&rig, &format!("{CLIP} --view size=8x8 --allow-host Proxy.example"));
    let own_origin = format!("Origin: http://{}", served.address);
    for (headers, expected) in [
        ([own_origin.as_str()].as_slice(), Ok(true)),
        (&["Host: localhost:9000", "Origin: http://localhost:9000"], Ok(true)),
        (&["Host: [::1]:9000"], Ok(true)),
        (&["Host: proxy.example"], Ok(true)),
        (&["Origin: https://proxy.example"], Ok(true)),
        (&["Origin: http://127.0.0.1:1"], Err(403)),
        (&["Origin: null"], Err(403)),
        (&["Host: other.example", "Origin: http://other.example"], Err(403)),
        (&["Host: localhost.other.example"], Err(403)),
    ] {
        assert_eq!(may_steer(&served, "", headers), expected, "{headers:?}");
    }
}

#[test]
fn the_network_is_served_only_with_a_token_or_on_request() {
    let rig = Rig::new();
    rig.write("empty", "\n");
    let check = |arguments: &str, variables: &[(&str, &str)]| {
        Outcome::of(rig.command(&format!("check --listen 0.0.0.0:80 {arguments}")).envs(variables.iter().copied()))
    };
    check("", &[]).expect(2, "--no-auth");
    check("--no-auth", &[]).expect(0, "");
    check("", &[("WARPLINE_TOKEN", "a")]).expect(0, "");
    check("--token-file empty", &[]).expect(2, "--token-file: empty: a token is one word");
    check("--token-file absent", &[]).expect(2, "cannot read the token file absent");
    check("--token-file empty", &[("WARPLINE_TOKEN", "a")]).expect(2, "keep one");
    check("--no-auth", &[("WARPLINE_WATCH_TOKEN", "a")]).expect(2, "watch_token needs");
}

#[test]
fn a_reload_ends_the_streams_and_requests_that_it_would_refuse() {
    let rig = with_clip();
    let reload = |served: &Served, settings: &str| {
        rig.write("cam.toml", settings);
        assert!(served.reload().contains("in effect"));
    };
    rig.write("cam.toml", "");
    let served = Served::start(&rig, &format!("{CLIP} --view size=8x8 -c cam.toml"));
    let (anonymous, mut steerer) = (served.get("/stream"), served.get("/stream?token=steer"));
    reload(&served, "token = 'steer'\nwatch_token = 'old'");
    anonymous.await_end();

    let watchers = ["stream", "stream.y4m"].map(|form| served.get(&format!("/views/view1/{form}?token=old")));
    assert_eq!(served.get("/metrics?token=steer").text().matches("warpline_clients 3.0").count(), 1);
    reload(&served, "token = 'steer'\nwatch_token = 'new'");
    watchers.into_iter().for_each(HttpResponse::await_end);

    let mut slow = TcpStream::connect(&served.address).unwrap();
    let head = "PATCH /api/views/view1?token=steer HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 10\r\n\r\n";
    slow.write_all(head.as_bytes()).and_then(|()| slow.read_exact(&mut [0; 25])).unwrap();
    reload(&served, "token = 'other'\nwatch_token = 'steer'");
    let _ = slow.write_all(br#"{"yaw": 9}"#);
    assert_eq!(slow.read(&mut [0; 1]).unwrap_or(0), 0);
    assert_eq!(served.get("/api/views/view1?token=other").json()["yaw"], 0.0);
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    while steerer.part().0 < now {}
}

#[test]
fn connections_without_a_token_give_way() {
    setrlimit(Resource::Nofile, Rlimit { current: Some(4096), ..getrlimit(Resource::Nofile) }).unwrap();
    let rig = with_clip();
    let slow_body = "PATCH /api/views/view1 HTTP/1.1\r\nContent-Length: 9\r\n\r\n";
    for (token, sent) in [("t", ""), ("t", "GET /healthz HTTP/1.1\r\n\r\n"), ("", ""), ("", slow_body)] {
        let (inner, mut command) =
            (rig.command(&format!("{CLIP} --view size=8x8 --listen 127.0.0.1:0")), Command::new("sh"));
        command.args(["-c", "ulimit -n 256; exec \"$@\"", "sh"]).arg(inner.get_program()).args(inner.get_args());
        let served = Served::spawn(command.current_dir(rig.path("")).env("WARPLINE_TOKEN", token)).listening();
        let mut stream = served.get("/stream?token=t");
        stream.part();
        let mut flood = Vec::new();
        for _ in 0..4 {
            flood.extend(
                (0..100)
                    .map(|_| TcpStream::connect(&served.address).unwrap())
                    .inspect(|mut socket: &TcpStream| socket.write_all(sent.as_bytes()).unwrap()),
            );
            assert_eq!(["/healthz", "/state?token=t"].map(|path| served.get(path).status), [200; 2], "{sent}");
        }
        served.await_log("no token is turned away: all 128 connections");
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        while stream.part().0 < now {}
    }
}

#[test]
fn a_digest_works_once_and_guesses_are_slowed() {
    let rig = with_clip();
    rig.write("cam.toml", "token = 'steer'");
    let served = Served::start(&rig, &format!("{CLIP} --view size=8x8 -c cam.toml"));
    let answer_to = |challenge: &str| {
        let mut client = http_auth::PasswordClient::try_from(challenge).unwrap();
        let (username, password, uri, method) = ("any", "steer", "/api/access", "GET");
        let response = client.respond(&http_auth::PasswordParams { username, password, uri, method, body: None });
        format!("Authorization: {}", response.unwrap())
    };
    let stale = served.request("GET", "/api/access", &[&answer_to("Digest realm=\"warpline\", nonce=\"old\"")], "");
    let challenge = stale.header("Www-Authenticate").filter(|challenge| challenge.contains("stale=true")).unwrap();
    let header = answer_to(challenge);
    assert_eq!([(); 2].map(|()| may_steer(&served, "", &[&header])), [Ok(true), Err(401)]);

    let answers: Vec<_> = std::thread::scope(|scope| {
        let served = &served;
        let guesses: Vec<_> =
            (0..60).map(|guess| scope.spawn(move || served.get(&format!("/?token={guess}")))).collect();
        guesses.into_iter().map(|guess| guess.join().unwrap()).collect()
    });
    let refused =
        answers.iter().filter(|answer| answer.status == 429 && answer.header("Retry-After").is_some()).count();
    assert!((30..=50).contains(&refused), "{refused}");
    assert_eq!(may_steer(&served, "?token=steer", &[]), Ok(true));
    assert_eq!(served.log().matches("keep failing").count(), 1);
}
