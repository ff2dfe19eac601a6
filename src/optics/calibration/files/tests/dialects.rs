//! Tests that one camera reads the same in the format of each calibration tool.

use super::*;

macro_rules! seed {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/seeds/calibrations/", $name))
    };
}

pub const ROS: &str = seed!("ros.yaml");

pub const OCAM: &str = seed!("ocamcalib.txt");

/// Returns each fixture's text, with the origin and the lens model that reading it must give.
pub fn fixtures() -> [(&'static str, &'static str, LensModel); 17] {
    let terms = [0.1, 0.02, 0.003, 0.004];
    let (kb, radtan) = (LensModel::KannalaBrandt(terms), LensModel::Brown(brown(&terms)));
    let omni = LensModel::Omni { xi: 1.5, distortion: brown(&terms) };
    [
        (ROS, "ROS camera_info YAML", kb),
        (seed!("opencv.yaml"), "OpenCV YAML", radtan),
        (seed!("opencv.xml"), "OpenCV XML", omni),
        (seed!("opencv.json"), "OpenCV JSON", kb),
        (seed!("ros.ini"), "ROS camera_info INI", radtan),
        (seed!("kalibr-omni.yaml"), "Kalibr YAML, camera cam0", omni),
        (seed!("kalibr-ds.yaml"), "Kalibr YAML", LensModel::DoubleSphere { xi: -0.2, alpha: 0.6 }),
        (seed!("kalibr-eucm.yaml"), "Kalibr YAML", LensModel::Eucm { alpha: 0.6, beta: 1.1 }),
        (seed!("basalt.json"), "Basalt JSON, camera cam0", LensModel::Eucm { alpha: 0.6, beta: 1.0 }),
        (seed!("camodocal-kb.yaml"), "camodocal YAML", kb),
        (seed!("camodocal-mei.yaml"), "camodocal YAML", omni),
        (seed!("stella.yaml"), "stella_vslam YAML", radtan),
        (seed!("orb-slam.yaml"), "plain YAML", kb),
        (seed!("gyroflow.json"), "Gyroflow JSON", kb),
        (seed!("numpy.txt"), "plain text", kb),
        (seed!("stereo.yaml"), "plain YAML, camera l", radtan),
        (seed!("ros-echo.yaml"), "ROS camera_info YAML", radtan),
    ]
}

#[test]
fn every_dialect_gives_the_same_camera() {
    for (text, origin, model) in fixtures() {
        let found = read(text, "").map(|found| (found.origin(), found.size(), found.lens));
        let lens = Lens::new(model, [300.0, 310.0], [320.0, 240.0]);
        assert_eq!(found, Ok((origin.to_owned(), Some(Size::new(640, 480)), lens)), "{text}");
    }
}

#[test]
fn an_equirectangular_camera_fills_any_frame() {
    let calibration = read("Camera:\n  model: equirectangular\n  cols: 1920\n  rows: 960", "").unwrap();
    let [x, y] = calibration.resolve(Size::new(400, 200)).unwrap().lens.project_unclipped([1.0, 0.0, 0.0]);
    assert!((x - 299.5).abs() < 1e-6 && y == 99.5);
}

#[test]
fn camodocal_s_scaramuzza_has_x_before_y() {
    let text =
        "model_type: scaramuzza\nimage_width: 640\nimage_height: 480\npoly_parameters: {p0: -180, p1: 0, p2: 0.0018}
inv_poly_parameters: {p0: 0, p1: 0}\naffine_parameters: {ac: 1.01, ad: 0.02, ae: -0.03, cx: 322, cy: 238}";
    let lens = read(text, "").unwrap().lens;
    assert_eq!((lens.focal, lens.skew, lens.centre), ([1.01, 1.0], [0.02, -0.03], [322.0, 238.0]));
}

/// Returns the fixtures whose lenses are not the one of `fixtures`.
pub const OTHER_LENSES: [&str; 5] =
    [OCAM, seed!("woodscape.json"), seed!("ocam-lists.yaml"), seed!("omnicalib.yaml"), seed!("nvdewarper.txt")];

#[test]
fn woodscape_s_polynomial_is_kept_exactly() {
    let lens = read(seed!("woodscape.json"), "").unwrap().lens;
    for t in [0.0f64, 0.01, 0.5, 1.2, 1.9] {
        let radius = 165.0 * t - 15.0 * t.powi(2) + 22.5 * t.powi(3) - 3.5 * t.powi(4);
        let [x, y] = lens.project([0.6 * t.sin(), 0.8 * t.sin(), t.cos()]).unwrap();
        assert!((x - 321.5 - 0.6 * radius).hypot(y - 236.5 - 1.05 * 0.8 * radius) < 1e-9, "{t}");
    }
    assert!(read(seed!("woodscape.json").replace("k3", "q3"), "").unwrap_err().to_string().contains("`k3` is missing"));
}

#[test]
fn a_polynomial_whose_axis_points_forwards_is_read() {
    for (text, [c, d, e]) in
        [(seed!("ocam-lists.yaml"), [1.01, 0.02, -0.03]), (seed!("omnicalib.yaml"), [1.0, 0.0, 0.0])]
    {
        let found = read(text, "size=640x480").unwrap();
        assert_eq!((found.notes(), found.rectified), (&[][..], None));
        for [u, v] in [[3.0, 4.0], [-120.0, 90.0], [280.0, -210.0]] {
            let [x, y] = found.lens.project([u, v, 200.0 - 0.002 * (u * u + v * v)]).unwrap();
            assert!((x - 322.0 - c * u - d * v).hypot(y - 238.0 - e * u - v) < 0.05, "{text}: {x}, {y}");
        }
    }
}

#[test]
fn nvdewarper_s_lens_lies_on_the_frame_and_not_on_its_view() {
    let placed = |text: &str, keys| read(text, keys).unwrap().resolve(Size::new(800, 600)).unwrap().lens;
    let (full, kb) = (seed!("nvdewarper.txt"), LensModel::KannalaBrandt([0.1, 0.02, 0.003, 0.004]));
    assert_eq!(placed(full, ""), Lens::new(kb, [300.0, 310.0], [320.0, 240.0]));
    assert_eq!(placed(&full.replace(';', " ; "), ""), placed(full, ""));
    assert_eq!(placed(&full.replace("300;310", "\"300;310\""), ""), placed(full, ""));
    assert!(read(full.replace("0.02", "O.02"), "").unwrap_err().to_string().contains("not a number"));
    let perspective = full.replace("type=4", "type=3").replace("0.004", "0.004;0.005");
    assert_eq!(placed(&perspective, "").model, LensModel::Brown(brown(&[0.1, 0.02, 0.004, 0.005, 0.003])));
    let two = "[surface0]\nprojection-type=1\nsrc-fov=180 ; upright\n[surface1]\nprojection-type=2\nfocal-length=200;";
    let centred = |focal: f64| Lens::new(LensModel::EQUIDISTANT, [focal; 2], [399.5, 299.5]);
    assert!((placed(two, "").focal[1] - 600.0 / std::f64::consts::PI).abs() < 1e-9);
    assert_eq!(placed(two, "camera=1"), centred(200.0));
    assert_eq!(placed(two, "camera=surface1,size=400x300"), centred(400.0));
    for (from, to, words) in [("=1", "=19", "1 to 18"), ("src-fov", "#", "neither"), ("180", "400", "src-fov")] {
        assert!(read(two.replace(from, to), "").unwrap_err().to_string().contains(words), "{words}");
    }
}

#[test]
fn a_file_s_own_ids_come_before_places_in_its_list() {
    let focal = |name: &str| read(seed!("by-id.json"), &format!("camera={name}")).map(|found| found.lens.focal[0]);
    for (name, expected) in
        [("2", 320.0), ("1", 300.0), ("1_take2", 301.0), ("7", 370.0), ("back-door", 370.0), ("3", 320.0)]
    {
        assert_eq!(focal(name), Ok(expected), "{name}");
    }
    let blank = seed!("by-id.json").replacen("300", "null", 1);
    assert!(read(blank, "").unwrap_err().to_string().contains("`fx` is missing"));
    assert!(focal("9").unwrap_err().to_string().contains("1, 1_take2, 7, 2"));
}
