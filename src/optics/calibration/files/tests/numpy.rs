//! Tests calibrations that NumPy has saved.

use super::*;
use crate::testing::outside;

const ARCHIVES: [&[u8]; 2] = [
    include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/seeds/calibrations/stored.npz")),
    include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/seeds/calibrations/deflated.npz")),
];

fn fisheye(terms: [f64; 4]) -> Lens {
    Lens::new(LensModel::KannalaBrandt(terms), [300.0, 310.0], [320.0, 240.0])
}

#[test]
fn an_archive_is_read_whole_or_not_at_all() {
    for bytes in ARCHIVES {
        let found = read(bytes, "").unwrap();
        assert_eq!((found.lens, found.size), (fisheye([0.1, 0.02, 0.003, 0.004]), Some(Size::new(640, 480))));
        assert_eq!(found.notes(), &[] as &[String]);
        assert!((4..bytes.len()).step_by(13).all(|len| read(&bytes[..len], "").is_err()));
    }
    let mut flipped = ARCHIVES[0].to_vec();
    let focal = flipped.windows(8).position(|bytes| bytes == 300f64.to_le_bytes()).unwrap();
    flipped[focal + 5] ^= 1;
    assert!(read(flipped, "").unwrap_err().to_string().contains("damaged"));
}

#[test]
fn what_numpy_saves_is_read_or_refused_by_name() {
    let Some(mut python) = outside::opencv() else { return };
    let root = tempfile::tempdir().unwrap();
    assert!(python.arg("tests/oracles/numpy_files.py").arg(root.path()).status().unwrap().success());
    let list = |folder: &Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = list(root.path()).flat_map(|folder| list(&folder)).collect();
    assert_eq!(paths.len(), 32);
    let load = |path: &Path, keys: &str| load(Spec::parse_path(&format!("{}{keys}", path.display()))?);
    for path in paths {
        let found = load(&path, "").map(|found| found.lens);
        // The name of a bad file holds a word of its message, which starts with that name.
        match path.file_stem().unwrap().to_str().unwrap().strip_prefix("bad ") {
            Some(word) => assert!(found.unwrap_err().to_string().matches(word).count() > 1, "{path:?}"),
            None => assert_eq!(found, Ok(fisheye([0.125, 0.03125, -0.015625, 0.0078125])), "{path:?}"),
        }
    }
    assert_eq!(load(&root.path().join("refused/bad beside.npy"), ",model=pinhole").unwrap().lens.focal, [300.0, 310.0]);
    std::fs::copy(root.path().join("K/D.npy"), root.path().join("K/dist.npy")).unwrap();
    assert!(load(&root.path().join("K/K.npy"), "").unwrap_err().to_string().contains("both D.npy and dist.npy"));
}
