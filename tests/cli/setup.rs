//! Tests changing the lens and the mount while running, and carrying the result into the settings.

use serde_json::{Value, json};

use crate::rig::Rig;
use crate::served::{Served, eventually, with_clip};

const SETTINGS: &str = "input = 'clip.y4m'\nloop = true\nstate_file = 'state.json'\n";

fn start(rig: &Rig, settings: &str) -> Served {
    rig.write("w.toml", format!("{SETTINGS}{settings}"));
    let served = Served::start(rig, "-c w.toml");
    eventually("a frame", || served.get("/api/setup").json()["frame"].as_array().map(drop));
    served
}

fn lens_and_mount(served: &Served) -> String {
    let setup = served.api(200, "GET setup", "");
    format!("{} {}", setup["lens"].as_str().unwrap(), setup["mount"].as_str().unwrap())
}

/// Returns the views without their addresses, which hold the port.
fn views(served: &Served) -> Value {
    let mut views = served.api(200, "GET views", "");
    views.as_array_mut().unwrap().iter_mut().for_each(|view| view["addresses"] = Value::Null);
    views
}

#[test]
fn a_new_lens_and_mount_give_the_picture_that_the_settings_would() {
    let rig = Rig::new();
    rig.run("run -i demo,size=160x160 --view projection=source -o room.png").expect(0, "");
    let serve = |flags: &str| Served::start(&rig, &format!("-i room.png --view size=64x48 {flags}"));
    let picture = |served: &Served| served.get("/views/view1/snapshot.jpg").bytes();
    let (served, wanted) = (serve(""), picture(&serve("--lens equisolid,fov=150 --mount ceiling,roll=180")));
    let (before, setup) = (picture(&served), served.api(200, "GET setup", ""));
    assert!(before != wanted && setup["guessed"] == true, "{setup}");
    assert_eq!(served.api(200, "PATCH setup", &setup.to_string()), setup);

    let changed = served.api(200, "PATCH setup", r#"{"lens": "equisolid,fov=150", "mount": "ceiling,roll=180"}"#);
    assert_eq!(changed["circle"], json!({"centre": [79.5, 79.5], "radii": [80.0, 80.0], "fov": 150.0}));
    assert!(picture(&served) == wanted && changed["guessed"] == false);
    let circle = json!({"centre": [70.0, 81.5], "radii": [60.0, 75.0], "fov": 170.0});
    assert_eq!(served.api(200, "PATCH setup", &json!({"circle": circle}).to_string())["circle"], circle);

    assert_eq!(served.api(200, "PATCH setup", &setup["live"].to_string()), setup);
    assert!(picture(&served) == before);
}

#[test]
fn a_change_is_kept_until_that_setting_is_edited() {
    let rig = with_clip();
    let write_lens = |focal: u32| {
        rig.write("lens.json", json!({"K": [focal, 0, 16, 0, focal, 16, 0, 0, 1], "D": [0, 0, 0, 0, 0]}).to_string())
    };
    write_lens(20);
    let (settings, changed) = ("lens = 'lens.json'\nmount = 'wall'\n", "equidistant,fov=200 floor,height=2");
    start(&rig, settings).api(200, "PATCH setup", r#"{"lens": "equidistant,fov=200", "mount": "floor,height=2"}"#);
    let served = start(&rig, settings);
    assert_eq!(lens_and_mount(&served), changed);
    served.api(200, "POST reset", "");
    for text in [String::new(), format!("{SETTINGS}{settings}")] {
        rig.write("w.toml", text);
        served.reload();
        assert_eq!(lens_and_mount(&served), changed);
    }
    // A new calibration under the old name is an edit too.
    write_lens(21);
    served.reload();
    assert!(lens_and_mount(&served).ends_with("lens.json floor,height=2"));
    drop(served);
    assert!(lens_and_mount(&start(&rig, "lens = 'lens.json'\nmount = 'ceiling'\n")).ends_with("lens.json ceiling"));
    assert!(lens_and_mount(&start(&rig, settings)).ends_with("lens.json wall"));
}

#[test]
fn a_refused_change_changes_nothing_and_no_file_is_read() {
    let rig = with_clip();
    rig.write("lens", r#"{"K": [9, 0, 16, 0, 9, 16, 0, 0, 1], "D": [0, 0, 0, 0, 0]}"#);
    let served = start(&rig, "lens = 'equidistant'\nmount = 'wall,height=3'\n");
    served.api(201, "POST views", r#"{"projection": "ground", "size": "32x32"}"#);
    for (status, body, words) in [
        (400, json!({"lens": "lens"}), "unknown lens model"),
        (400, json!({"lens": rig.path("lens")}), "only the settings can name a file"),
        (400, json!({"lens": "equidistant,skew=200,skew_y=200"}), "mirror"),
        (400, json!({"lens": "equisolid", "mount": "roof"}), "mount"),
        (400, json!({"lens": "equisolid", "input": "demo"}), "unknown key"),
        (400, json!({"circle": {"fov": 400}}), "from 1 to 360"),
        (400, json!({"circle": {"radii": [0, 5]}}), "radius"),
        (409, json!({"lens": "equisolid", "mount": "wall"}), "needs the camera's height"),
    ] {
        let error = served.api(status, "PATCH setup", &body.to_string());
        assert!(error["error"].as_str().unwrap().contains(words), "{body}: {error}");
        assert_eq!(lens_and_mount(&served), "equidistant wall,height=3");
    }
}

#[test]
fn another_surface_brings_its_layout_and_keeps_what_was_changed() {
    let rig = with_clip();
    let served = start(&rig, "lens = 'equidistant'\nlayout = 'quad'\n");
    served.api(200, "PATCH views/front", r#"{"yaw": 12, "label": "Door"}"#);
    served.api(200, "PUT views/down/presets/mat", "");
    let on_the_wall = views(&served);
    served.api(200, "PATCH setup", r#"{"mount": "ceiling"}"#);
    let on_the_ceiling = views(&served);
    let (front, third) = (&on_the_ceiling[0], &on_the_ceiling[2]);
    assert_eq!(
        json!([front["yaw"], front["pitch"], front["label"], third["name"]]),
        json!([12.0, -38.0, "Door", "back"])
    );
    drop(served);
    let served = start(&rig, "lens = 'equidistant'\nlayout = 'quad'\n");
    assert_eq!(views(&served), on_the_ceiling);
    served.api(200, "PATCH setup", r#"{"mount": null}"#);
    assert_eq!(views(&served), on_the_wall);
}

#[test]
fn marks_on_the_frame_level_the_mount() {
    let rig = with_clip();
    let served = start(&rig, "lens = 'equidistant,fov=180'\nmount = 'wall,height=2'\n");
    // A horizon that passes 10 degrees above the centre, and meets the rim half way up, is that of a lowered camera.
    let level = json!({"horizon": [[0.5, 0.5 - 10.0 / 180.0], [0.999_999, 0.5]]}).to_string();
    assert_eq!(served.api(200, "POST setup/level", &level), json!({"mount": "wall,pitch=-10,height=2"}));
    served.api(400, "POST setup/level", r#"{"verticals": [[[0.5, 0.2], [0.5, 0.8]]]}"#);
}

#[test]
fn the_pasted_set_up_gives_the_same_service_whatever_the_settings_held() {
    let rig = with_clip();
    let settings = "lens = 'equidistant'\nmount = 'wall'\nlayout = 'quad'\n[views.front]\nfov = 50\n";
    let served = start(&rig, settings);
    served.api(200, "PATCH setup", r#"{"lens": "equisolid,fov=170", "mount": "ceiling,height=3"}"#);
    served.api(200, "DELETE views/left", "");
    served.api(201, "POST views", r#"{"name": "plan", "projection": "ground", "right": 2, "size": "32x32"}"#);
    served.api(200, "PUT views/plan/presets/Till%20%221%22", "");
    served.api(200, "PUT views/front/presets/door", r#"{"yaw": 30, "pitch": -20}"#);
    served.api(200, "PUT masks/window", r#"{"points": [[0, 0], [0.5, 0], [0, 0.5]]}"#);
    let describe = |served: &Served| (views(served), lens_and_mount(served), served.api(200, "GET masks", ""));
    let (wanted, setup) = (describe(&served), served.api(200, "GET setup", ""));
    drop(served);
    assert_eq!(describe(&start(&rig, settings)), wanted);

    let pasted = format!("{settings}{}", setup["paste"].as_str().unwrap());
    assert_eq!(describe(&start(&rig, &pasted)), wanted);
    for text in [&pasted, setup["toml"].as_str().unwrap()] {
        rig.write("state.json", r#"{"version": 1, "views": []}"#);
        rig.write("state.json.masks", r#"{"version": 1, "masks": []}"#);
        assert_eq!(describe(&start(&rig, text)), wanted);
    }
    start(&rig, &pasted).api(200, "DELETE views/front/presets/door", "");
    assert_eq!(start(&rig, &pasted).api(200, "GET views/front", "")["presets"], json!([]));
    let without_it: String =
        pasted.lines().filter(|line| !line.starts_with("\"door")).map(|line| format!("{line}\n")).collect();
    assert_eq!(start(&rig, &without_it).api(200, "GET views/front", "")["presets"], json!([]));
    rig.write("twice.toml", format!("{pasted}[setup]\n"));
    rig.run("check -c twice.toml").expect(2, "delete the older [setup]");
}

#[test]
fn one_request_straightens_a_guessed_lens_while_the_views_run() {
    let rig = Rig::new();
    let tilted = "--view projection=fisheye,fov=150,pitch=-12,size=800x800";
    rig.run(&format!("run -i demo,size=1200x1200 {tilted} -o room.png")).expect(0, "");
    let served = Served::start(&rig, "-i room.png --view size=64x48");
    let mut stream = served.get("/stream");
    let found = std::thread::scope(|scope| {
        let fit = scope.spawn(|| served.api(200, "POST setup/straighten", ""));
        let pictures = std::iter::repeat_with(|| stream.part()).take_while(|_| !fit.is_finished()).count();
        assert!(pictures >= 3, "only {pictures} pictures came during the fit");
        fit.join().unwrap()
    });
    assert!(served.api(200, "GET setup", "")["guessed"] == true && found["edges"].as_array().unwrap().len() > 10);
    served.api(200, "PATCH setup", &json!({"lens": found["lens"], "mount": found["mount"]}).to_string());
    // This pixel lies 60 degrees above the axis, which is lowered by 12.
    let pitch = served.api(200, "GET locate?x=399.5&y=79.5", "")["pitch"].as_f64().unwrap();
    assert!((pitch - 48.0).abs() < 1.5, "{pitch} with {} on {}", found["lens"], found["mount"]);
}

#[test]
fn a_blank_picture_cannot_be_straightened() {
    let rig = Rig::new();
    image::GrayImage::from_pixel(320, 240, [99].into()).save(rig.path("blank.png")).unwrap();
    let served = Served::start(&rig, "-i blank.png --view size=32x32");
    served.api(422, "POST setup/straighten", "");
    served.api(400, "POST setup/straighten", r#"{"traces": [[[0, 0], [2, 0]]]}"#);
}

#[test]
fn a_dragged_circle_stays_a_guess_and_follows_the_camera_s_resolution() {
    let rig = with_clip();
    let served = start(&rig, "");
    let moved = served.api(200, "PATCH setup", r#"{"circle": {"centre": [13.5, 17.5], "radii": [12, 12]}}"#);
    assert_eq!(moved["guessed"], true);
    drop(served);
    rig.write("clip.y4m", [&b"YUV4MPEG2 W64 H64 F10:1 Cmono\nFRAME\n"[..], &[99; 64 * 64]].concat());
    let served = start(&rig, "");
    let doubled = served.api(200, "GET setup", "");
    assert!(doubled["circle"]["centre"] == json!([27.5, 35.5]) && doubled["guessed"] == true, "{doubled}");
    assert_eq!(served.api(200, "PATCH setup", r#"{"circle": {"fov": 170}}"#)["guessed"], false);
}

#[test]
fn the_text_to_paste_warns_of_views_that_an_output_would_take() {
    let rig = with_clip();
    let served = start(&rig, "output = 'out.jpg'\n[views.a]\nsize = '16x16'\n");
    let paste = || served.api(200, "GET setup", "")["paste"].as_str().unwrap().to_owned();
    assert!(paste().starts_with("[setup]\nlens = \"auto\""), "{}", paste());
    served.api(201, "POST views", r#"{"name": "b", "size": "16x16"}"#);
    assert!(paste().contains("will now also write b."), "{}", paste());
}
