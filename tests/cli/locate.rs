//! Tests `locate` and the ground view on a picture of a tiled floor, which is drawn here from first principles.

use image::{GrayImage, Luma};
use serde_json::{Value, json};

use crate::rig::Rig;
use crate::served::{Served, eventually};

const CAMERA: &str = "-i floor.png --lens equidistant,fov=180 --mount ceiling,height=2.5";

/// Floor tiles of a metre are black and white in turn. The one just right of and ahead of the camera is white.
fn is_white(right: f64, forward: f64) -> bool {
    (right.floor() + forward.floor()).rem_euclid(2.0) == 0.0
}

/// The top of a ceiling camera's frame faces forward.
fn with_floor() -> Rig {
    let picture = GrayImage::from_fn(600, 600, |x, y| {
        let (right, forward) = (f64::from(x) - 299.5, 299.5 - f64::from(y));
        let radius = right.hypot(forward);
        let scale = 2.5 * (radius / 300.0 * 90f64.to_radians()).tan() / radius;
        Luma([if radius < 299.0 && is_white(right * scale, forward * scale) { 255 } else { 0 }])
    });
    let rig = Rig::new();
    picture.save(rig.path("floor.png")).unwrap();
    rig
}

#[track_caller]
fn assert_near(found: &Value, wanted: [f64; 2]) {
    assert!((0..2).all(|axis| (found[axis].as_f64().unwrap() - wanted[axis]).abs() < 1e-6), "{found}");
}

#[test]
fn a_ground_view_shows_each_tile_at_its_true_size_and_place() {
    let rig = with_floor();
    rig.run(&format!(
        "run {CAMERA} --view projection=ground,extent=5m,right=0.5,forward=100cm,size=200x160 -o plan.png"
    ))
    .expect(0, "");
    for (x, y, pixel) in rig.picture("plan.png").enumerate_pixels() {
        let (right, forward) = (0.5 + (f64::from(x) - 99.5) / 40.0, 1.0 - (f64::from(y) - 79.5) / 40.0);
        let is_clear_of_edges = [right, forward].iter().all(|at| (at - at.round()).abs() > 0.06);
        assert!(!is_clear_of_edges || (pixel[0] > 128) == is_white(right, forward), "{x}, {y}");
    }
    rig.run("check --view projection=ground").expect(2, "needs the camera's height in metres");
    rig.run("check --view extent=4").expect(2, "use projection=ground");
}

#[test]
fn a_place_is_the_same_whichever_way_it_is_given() {
    let rig = with_floor();
    let served = Served::start(&rig, &format!("{CAMERA} --view name=a,yaw=90,pitch=-45,size=101x101"));
    eventually("a frame", || served.get("/api/setup").json()["frame"].as_array().map(drop));
    for query in ["x=50&y=50", "frame=449.5,299.5", "yaw=90&pitch=-45", "ray=[2,2,0]", "floor=2.5,0&_=1"] {
        let found = served.api(200, &format!("GET views/a/locate?{query}"), "");
        assert_near(&json!([found["x"], found["y"]]), [50.0, 50.0]);
        assert_near(&json!([found["yaw"], found["pitch"]]), [90.0, -45.0]);
        assert_near(&found["frame"], [449.5, 299.5]);
        assert_near(&found["ray"], [0.5f64.sqrt(); 2]);
        assert_near(&found["floor"], [2.5, 0.0]);
    }
    assert_near(&served.api(200, "GET locate?x=299.5&y=149.5", "")["floor"], [0.0, 2.5]);
    let above = served.api(200, "GET views/a/locate?yaw=-90&pitch=10", "");
    assert!(["x", "y", "frame", "floor"].iter().all(|key| above[key].is_null()), "{above}");
    for (status, path, words) in [
        (404, "views/b/locate?x=1&y=1", "unknown view"),
        (400, "views/a/locate", "give one place"),
        (400, "views/a/locate?x=1", "give both"),
        (400, "views/a/locate?x=1,5&y=2", "comma"),
        (400, "views/a/locate?x=nan&y=2", "finite"),
        (400, "views/a/locate?x=101&y=2", "outside the 101x101 view"),
        (400, "views/a/locate?floor=1,5,2", "takes 2 numbers"),
        (400, "views/a/locate?ray=0,0,0", "no direction"),
        (400, "locate?x=0&y=0", "sees nothing"),
    ] {
        let error = served.api(status, &format!("GET {path}"), "");
        assert!(error["error"].as_str().unwrap().contains(words), "{path}: {error}");
    }
    served.api(200, "PATCH setup", r#"{"mount": "ceiling"}"#);
    assert!(served.api(200, "GET views/a/locate?x=50&y=50", "")["floor"].is_null());
    served.api(400, "GET views/a/locate?floor=1,1", "");
}
