//! Tests formulas in views, and `warpline render`.

use serde_json::{Value, json};

use crate::rig::{Outcome, Rig};
use crate::served::{Served, eventually};

const RAMP: &str = "-i ramp.png --lens equidistant";

/// Returns a folder with `ramp.png`, whose red is four times x and whose green is four times y.
fn rig() -> Rig {
    let rig = Rig::for_formulas();
    let colour = |x, y| image::Rgb([x as u8 * 4, y as u8 * 4, 0]);
    image::RgbImage::from_fn(64, 64, colour).save(rig.path("ramp.png")).unwrap();
    rig
}

#[track_caller]
fn assert_near(found: image::Rgb<u8>, wanted: [u8; 3]) {
    assert!(found.0.iter().zip(wanted).all(|(found, wanted)| found.abs_diff(wanted) <= 2), "{found:?}, not {wanted:?}");
}

#[track_caller]
fn patch(served: &Served, body: &Value, status: u16) -> Value {
    let answer = served.request("PATCH", "/api/views/a", &[], &body.to_string());
    let (found, value) = (answer.status, answer.json());
    assert_eq!(found, status, "{body}: {value}");
    value
}

fn grey(served: &Served) -> u8 {
    served.get("/views/a/snapshot.jpg").picture().get_pixel(4, 4)[1]
}

#[test]
fn views_with_and_without_formulas_each_get_their_own_picture() {
    let rig = rig();
    let mut command = rig.command(&format!("{RAMP} -o {{view}}.png"));
    for view in [
        "name=a,size=64x64,map=param d = 0; source(sw-1-x, y+d),param.d=3,color=rgb(g, r, b)",
        "name=b,projection=source",
        "name=c,projection=source,color='1 - r # dark, if red'",
    ] {
        command.args(["--view", view]);
    }
    Outcome::of(&mut command).expect(0, "");
    for (name, wanted) in [("a.png", [92, 212, 0]), ("b.png", [40, 80, 0]), ("c.png", [215; 3])] {
        assert_near(*rig.picture(name).get_pixel(10, 20), wanted);
    }
}

#[test]
fn files_and_parameters_come_from_every_layer_and_check_loads_again() {
    let rig = rig();
    let text = "\u{feff}# \"Tint\"\r\nparam p = 0\r\nparam q = 0\r\nparam θ = 0\r\nrgb(p, q, θ)\r\n";
    rig.write("etc/tint.txt", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let table = "[views.a]\nsize = '8x8'\nparam.p = 0.2\n'param.θ' = 0.6\n";
    rig.write("etc/table.toml", format!("{table}color = '@tint.txt'"));
    rig.write("etc/list.toml", format!("view = ['name=a,color=@tint.txt']\n{table}"));
    for file in ["table", "list"] {
        let mut check = rig.command(&format!("check {RAMP} -c etc/{file}.toml -o {file}.png"));
        rig.write("checked.toml", Outcome::of(check.env("WARPLINE_VIEWS__A__PARAM__Q", "0.4")).expect(0, "").stdout);
        rig.run("-c checked.toml").expect(0, "");
        assert_near(*rig.picture(&format!("{file}.png")).get_pixel(1, 1), [51, 102, 153]);
    }
}

#[test]
fn mistakes_in_a_view_are_shown() {
    let rig = rig();
    rig.write("f.txt", "param gain = 1\nr * gain");
    for (view, words) in [
        ("color=sine(x)", "    sine(x)\n    ^^^^"),
        ("map=x+y", "source(x, y)"),
        ("color=@f.txt,param.gian=2", "did you mean `gain`"),
        ("color=@f.txt,param.gain=1e39", "too large"),
        ("param.k=2", "`param k = 1`"),
        ("color=@none.txt", "cannot read the formula file none.txt"),
        ("projection=source,map=ray(x,y,1)", "no lens"),
    ] {
        rig.run(&format!("check --view {view}")).expect(2, words);
    }
}

#[test]
fn parameters_change_live_glide_and_survive_a_kill() {
    let rig = rig();
    rig.write("f.txt", "param level = 0.2\nlevel");
    let settings = format!("{RAMP} --view name=a,size=16x16,color=@f.txt --state-file state.json");
    let mut served = Served::start(&rig, &settings);
    assert!(grey(&served).abs_diff(51) <= 1);
    let described = patch(&served, &json!({"params": {"level": 0.4}}), 200);
    assert_eq!(described["params"], json!({"level": 0.4}));
    assert_eq!(patch(&served, &described, 200), described);
    assert!(grey(&served).abs_diff(102) <= 1);
    for (body, words) in [
        (json!({"param.levle": 1}), "did you mean `level`"),
        (json!({"color": "1 +* 2"}), "^"),
        (json!({"color": "@f.txt"}), "only settings and flags"),
    ] {
        assert!(patch(&served, &body, 400)["error"].as_str().unwrap().contains(words), "{body}");
    }
    patch(&served, &json!({"param.level": 1, "glide": 30}), 200);
    assert!(eventually("the glide", || Some(grey(&served)).filter(|grey| *grey > 102)) < 250);
    served.child.kill().unwrap();

    let served = Served::start(&rig, &settings);
    assert_eq!(grey(&served), 255);
    assert!(served.get("/api/setup").json()["toml"].as_str().unwrap().contains("param.level = 1.0"));
    let edited =
        patch(&served, &json!({"color": "param level = 0; param k = 2; level / k", "map": "source(x, y)"}), 200);
    assert_eq!((&edited["params"], &edited["outline"]), (&json!({"level": 1.0, "k": 2.0}), &json!([])));
    assert_eq!(patch(&served, &json!({"params": {"level": null}, "param.k": 3}), 200)["params"]["level"], 0.0);
    assert_eq!(patch(&served, &json!({"color": null}), 200).get("params"), None);
}

#[test]
fn render_makes_a_still_from_text_or_a_file() {
    let rig = rig();
    rig.write("f.txt", "\u{feff}param k = 1\r\nr = x/255\r\nrgb(r, k*y/255, 1)\r\n");
    for (formula, wanted) in [
        ("@f.txt --param K=3", [10, 60, 255]),
        ("f.txt", [10, 20, 255]),
        ("-x/255+1", [245; 3]),
        ("-h/255+1", [222; 3]),
    ] {
        let mut command = rig.command(&format!("render {formula} --size 17x33 -o out.png"));
        Outcome::of(command.env("WARPLINE_LAYOUT", "quad")).expect(0, "1 frame,");
        assert_eq!(rig.picture("out.png").dimensions(), (17, 33));
        assert_eq!(rig.picture("out.png").get_pixel(10, 20).0, wanted);
    }
}

#[test]
fn an_animation_is_made_flat_out_at_its_own_rate() {
    let rig = rig();
    rig.run("render rgb(t/2550,n/255,0) --size 8x8 --frames 4 --fps 0.01 -o out/{n}.png").expect(0, "4 frames");
    let pixels: Vec<_> =
        rig.list("out").iter().map(|name| rig.picture(&format!("out/{name}")).get_pixel(0, 0).0).collect();
    assert_eq!(pixels, [[0, 0, 0], [10, 1, 0], [20, 2, 0], [30, 3, 0]]);
}

#[test]
fn render_serves_and_says_when_an_output_has_no_end() {
    let rig = rig();
    rig.write("f.txt", "param level = 0.2\nlevel");
    let served =
        Served::spawn(&mut rig.command("render f.txt --size 16x16 -o a.mjpeg --listen 127.0.0.1:0")).listening();
    assert!(served.log().contains("--frames N gives it an end"));
    assert_eq!(served.request("PATCH", "/api/views/main", &[], r#"{"param.level": 1}"#).status, 200);
    assert_eq!(served.get("/snapshot").picture().get_pixel(4, 4).0, [255; 3]);
}

#[test]
fn render_goes_past_a_views_limit_in_tiles() {
    let rig = rig();
    rig.write("f.txt", "param k = 1\n(x + k*y) % 256 / 255");
    rig.run("render f.txt --param k=7 --size 40000x2 -o wide.png").expect(0, "");
    assert_eq!(rig.picture("wide.png").get_pixel(39_999, 1).0, [(40_006 % 256) as u8; 3]);
}

#[test]
fn mistakes_in_render_are_shown_and_write_nothing() {
    let rig = rig();
    for (arguments, words) in [
        ("x+r", "    x+r\n      ^"),
        ("none.txt", "cannot read the formula file none.txt"),
        ("ramp.png", "not UTF-8"),
        ("x --param k=1", "--param: unknown parameter `k`"),
        ("x --param k", "NAME=VALUE"),
        ("x --size 0x5", "empty"),
        ("x --size 99999999999x1", "too large"),
        ("x --size 70000x2 -o out/a.jpg", "65535"),
        ("x --size 40000x2 --frames 2", "one still"),
    ] {
        rig.run(&format!("render {arguments} -o out/a.png")).expect(2, words);
    }
    assert_eq!(rig.list("out"), [""; 0]);
}

#[test]
fn a_loop_fits_in_a_views_spec() {
    let rig = rig();
    let view = "projection=source,color=p = 0; q = 1; for i in range(x) { p, q = q, p + q } p/255,name=a";
    Outcome::of(rig.command(&format!("{RAMP} -o a.png")).args(["--view", view])).expect(0, "");
    assert_eq!(rig.picture("a.png").get_pixel(10, 0).0, [55; 3]);
}

#[test]
fn a_warning_is_given_once_wherever_a_formula_is() {
    let rig = rig();
    rig.write("bits.txt", "((x ^ y) & 255)/255");
    rig.write("bytes.txt", "x % 256");
    rig.write("a.toml", "[views.a]\nsize = '300x8'\ncolor = '@bits.txt'");
    for (arguments, words) in [
        ("render bits.txt --size 300x8 --frames 5 -o a.y4m", "bitxor(a, b)"),
        ("render bytes.txt --size 300x8 --frames 5 -o a.y4m", "divide the result by 255"),
        ("render bytes.txt --size 40000x1 -o a.png", "divide the result by 255"),
        ("check -c a.toml", "view a: color: line 1, column 10: `&` is the logical `and`"),
        (&format!("{RAMP} -c a.toml -o a.png"), "bitand(a, b)"),
    ] {
        assert_eq!(rig.run(arguments).expect(0, words).stderr.matches(words).count(), 1, "{arguments}");
    }
    let served = Served::start(&rig, &format!("{RAMP} --view name=a,size=16x16"));
    let described = patch(&served, &json!({"color": "param k = 1; k*(w | y)"}), 200);
    assert!(described["formula_warnings"][0].as_str().unwrap().contains("bitor(a, b)"), "{described}");
    assert_eq!(patch(&served, &described, 200)["formula_warnings"], described["formula_warnings"]);
    patch(&served, &json!({"param.k": 0.2}), 200);
    eventually("the new parameter", || (grey(&served).abs_diff(51) <= 1).then_some(()));
    assert_eq!(served.log().matches("bitor(a, b)").count(), 1);
    assert_eq!(patch(&served, &json!({"color": "x/w"}), 200).get("formula_warnings"), None);
}

#[test]
fn an_endless_loop_fails_only_its_own_view() {
    let rig = rig();
    rig.write("f.txt", "param k = 1\nwhile k:\n    pass\n0.2");
    for size in ["1x1", "32769x1"] {
        rig.write("last.txt", "while x == w - 1 { } 1");
        rig.run(&format!("render last.txt --size {size} -o out/a.png")).expect(1, "this loop does not end");
    }
    assert_eq!(rig.list("out"), [""; 0]);
    let served = Served::start(&rig, &format!("{RAMP} --view name=a,size=16x16,color=@f.txt --view name=b,size=16x16"));
    let refusal = served.get("/views/a/snapshot.jpg");
    assert_eq!(refusal.status, 503);
    assert!(refusal.text().contains("line 2, column 1"));
    assert_eq!(served.get("/views/b/snapshot.jpg").status, 200);
    assert_eq!(patch(&served, &json!({"param.k": 0}), 200).get("error"), None);
    eventually("the mended view", || (served.get("/views/a/snapshot.jpg").status == 200).then_some(()));
}

#[test]
fn loops_that_stay_within_their_limit_cannot_hold_up_the_service() {
    let rig = rig();
    rig.write("f.txt", "for i in range(1000000) { x = sin(x) }\nx");
    let served =
        Served::start(&rig, &format!("{RAMP} --view name=a,size=3840x2160,color=@f.txt --view name=b,size=8x8"));
    assert!(served.get("/views/a/snapshot.jpg").text().contains("longer than the limit of 2s"));
    assert_eq!(served.get("/views/b/snapshot.jpg").status, 200);
}
