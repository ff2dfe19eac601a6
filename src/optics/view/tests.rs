//! Tests how views are parsed, and where they look on each mount.

use super::*;
use crate::optics::geometry::{Lens, LensModel, Point};

fn view(text: &str, mount: Mount) -> Result<View> {
    View::from_spec(Spec::parse(text)?, mount, 1)
}

/// Returns the position that a pixel of a 101x101 view shows, relative to the centre of a lens with one pixel per
/// degree.
fn source(mount: &str, aim: &str, pixel: Point) -> Point {
    let mount = Mount::parse(mount).unwrap();
    let lens = Lens::ideal(LensModel::EQUIDISTANT, 360f64.to_radians(), [200.0; 2], 180.0);
    let mapping =
        view(&format!("size=101x101,{aim}"), mount).unwrap().mapping(mount, &Camera::new(lens, Size::new(401, 401)));
    mapping.source(pixel).unwrap().map(|value| (value - 200.0).round())
}

#[test]
fn a_wall_camera_sees_yaw_to_the_right_and_pitch_above() {
    assert_eq!(source("wall", "yaw=100", [50.0, 50.0]), [100.0, 0.0]);
    assert_eq!(source("wall", "pitch=30", [50.0, 50.0]), [0.0, -30.0]);
    assert_eq!(source("wall", "fov=80", [-0.5, 50.0]), [-40.0, 0.0]);
    assert_eq!(source("wall,roll=180", "yaw=20", [50.0, 50.0]), [-20.0, 0.0]);
    assert_eq!(source("wall,pitch=-25", "", [50.0, 50.0]), [0.0, -25.0]);
}

#[test]
fn from_the_ceiling_and_the_floor_yaw_pans_and_views_are_upright() {
    assert_eq!(source("ceiling", "pitch=0", [50.0, 50.0]), [0.0, -90.0]);
    assert_eq!(source("ceiling", "yaw=90", [50.0, 50.0]), [45.0, 0.0]);
    assert_eq!(source("ceiling", "yaw=90", [50.0, -0.5]), [90.0, 0.0]);
    assert_eq!(source("floor", "yaw=90", [50.0, -0.5]), [0.0, 0.0]);
    assert_eq!(source("floor", "", [50.0, 50.0]), [0.0, 45.0]);
}

#[test]
fn the_whole_frame_maps_onto_itself() {
    let source = Mapping::whole_frame(Size::new(640, 2000), Size::new(640, 2000)).source([639.0, 3.0]).unwrap();
    assert!((source[0] - 639.0).abs() < 1e-9 && (source[1] - 3.0).abs() < 1e-9);
}

#[test]
fn every_key_has_a_default() {
    let view = view("", Mount::default()).unwrap();
    assert_eq!(
        (view.name.as_str(), view.pitch, view.fov, view.size),
        ("view2", 0.0, 90.0, Some(Size::new(1920, 1080)))
    );
}

#[test]
fn wrong_views_are_refused_by_name() {
    for (text, words) in [
        ("name=a/b", "name"),
        ("name=", "name"),
        ("fov=180", "fov"),
        ("fov=0", "fov"),
        ("projection=equirect,fov=361", "360"),
        ("shift=10", "cylindrical"),
        ("projection=source,yaw=10", "yaw"),
        ("sampling=cubic", "bicubic"),
        ("yaw=inf", "yaw"),
        ("size=0x1", "size"),
        ("projection=falt", "did you mean `flat`"),
        ("door,yaw=3", "name=door"),
    ] {
        let message = view(text, Mount::default()).unwrap_err().to_string();
        assert!(message.contains(words), "{text}: {message}");
    }
    let twins = ["name=Door", "name=door"].map(|text| view(text, Mount::default()).unwrap());
    assert!(check_view_list(&twins).is_err() && check_view_list(&twins[..1]).is_ok());
}

#[test]
fn panoramas_are_upright_and_not_mirrored_on_any_mount() {
    for projection in ["cylindrical", "equirect", "polar", "fisheye", "stereographic"] {
        for text in ["wall", "wall,roll=180", "ceiling", "ceiling,pitch=8,roll=-20", "floor"] {
            let mount = Mount::parse(text).unwrap();
            let pitch = if matches!(projection, "fisheye" | "stereographic") { ",pitch=0" } else { "" };
            let view = view(&format!("projection={projection},fov=180,size=401x101{pitch}"), mount).unwrap();
            let frame = Size::new(401, 401);
            let lens = Lens::ideal(LensModel::EQUIDISTANT, 3.3, frame.centre(), 200.0);
            let mapping = view.mapping(mount, &Camera::new(lens, frame));
            let [middle, right, down] =
                [[200.0, 50.0], [201.0, 50.0], [200.0, 51.0]].map(|at| mapping.source(at).unwrap());
            let turn = (right[0] - middle[0]) * (down[1] - middle[1]) - (right[1] - middle[1]) * (down[0] - middle[0]);
            assert!(turn > 0.0, "{projection} on {text} is mirrored");
            let height = |at| -mount.rotation().apply(mapping.ray(at))[1];
            let round_a_level_axis = projection == "polar" && mount.surface == Surface::Wall;
            assert!(round_a_level_axis || height([200.0, 40.0]) > height([200.0, 60.0]), "{projection} on {text}");
        }
    }
}

#[test]
fn a_panorama_from_the_ceiling_starts_at_the_horizon_and_stays_level() {
    for projection in ["cylindrical", "equirect", "polar"] {
        let aim = format!("projection={projection},fov=80");
        assert_eq!(source("ceiling", &aim, [50.0, -0.5]), [0.0, -90.0], "{projection}");
        assert_eq!(source("ceiling", &format!("{aim},yaw=50"), [100.5, -0.5]), [90.0, 0.0], "{projection}");
    }
    assert_eq!(source("ceiling", "projection=polar", [3.0, 100.5]), [0.0, 0.0]);
    assert_eq!(source("ceiling", "projection=equirect,pitch=0", [50.0, 50.0]), [0.0, -90.0]);
    assert_eq!(source("wall", "projection=cylindrical,shift=-20", [50.0, 50.0]), [0.0, 20.0]);
}

#[test]
fn a_view_s_own_pairs_give_the_same_view() {
    let mount = Mount::parse("ceiling").unwrap();
    for (name, _) in ProjectionKind::NAMES {
        let view = view(&format!("projection={name},sampling=bicubic"), mount).unwrap();
        let pairs = view.pairs().into_iter().map(|(key, value)| (key, value.to_string()));
        assert_eq!(View::from_spec(Spec::from_pairs("", pairs).unwrap(), Mount::default(), 1), Ok(view));
    }
}

#[test]
fn a_layout_s_flat_views_have_no_black_corner_on_a_lens_of_180_degrees() {
    let frame = Size::new(401, 401);
    let camera = Camera::new(Lens::ideal(LensModel::EQUIDISTANT, 180f64.to_radians(), frame.centre(), 200.0), frame);
    for mount in ["wall", "ceiling", "floor"].map(|text| Mount::parse(text).unwrap()) {
        for ready in [ViewLayout::Single, ViewLayout::Quad].iter().flat_map(|layout| layout.views(mount.surface)) {
            let spec = Spec::from_pairs("", ready.pairs(None).unwrap()).unwrap();
            let mapping = View::from_spec(spec, mount, 0).unwrap().mapping(mount, &camera);
            let [right, bottom] = mapping.size.centre().map(|at| 2.0 * at);
            for corner in [[0.0, 0.0], [right, 0.0], [0.0, bottom], [right, bottom]] {
                assert!(mapping.source(corner).is_some(), "{} on {mount} at {corner:?}", ready.name);
            }
        }
    }
}

#[test]
fn the_page_offers_every_projection() {
    for (name, _) in ProjectionKind::NAMES {
        assert!(include_str!("../../server/page/projections.js").contains(&format!("'{name}'")), "{name}");
    }
}
