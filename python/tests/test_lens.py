"""Tests lenses, `locate` and calibration against OpenCV and against first principles."""

import copy
import logging
import pickle

import numpy as np
import pytest

import warpline as wl

KB = "kb,fx=300,fy=310,cx=640.5,cy=470,k1=0.03,k2=-0.004,k3=0.001,k4=-0.0002,size=1280x960"
CEILING = dict(lens="equidistant,fov=180", frame_size=(600, 600), mount="ceiling,height=2.5")
FOCAL, CENTRE = 170.0, (247.0, 175.0)


def test_a_lens_projects_as_opencv_does_and_unprojects_back():
    cv2 = pytest.importorskip("cv2")
    rays = np.random.default_rng(1).uniform([-1, -1, 0.3], 1, (50, 100, 3))
    matrix, terms = np.array([[300, 0, 640.5], [0, 310, 470], [0, 0, 1]]), np.array([0.03, -0.004, 0.001, -0.0002])
    wanted = cv2.fisheye.projectPoints(rays.reshape(-1, 1, 3), np.zeros(3), np.zeros(3), matrix, terms)[0]
    pixels = wl.Lens(KB).project(rays)
    np.testing.assert_allclose(pixels, wanted.reshape(50, 100, 2), atol=1e-8)
    np.testing.assert_allclose(wl.Lens(KB).unproject(pixels), rays / np.linalg.norm(rays, axis=2)[..., None], atol=1e-6)


def test_points_may_be_single_strided_empty_or_unseen():
    lens, size = wl.Lens("equidistant,fov=180"), (np.int64(101), 101)
    assert lens.project([0, 0, 5], size).tolist() == [50, 50]
    np.testing.assert_allclose(lens.project(np.eye(3, dtype=">f4")[::-2], size), [[50, 50], [100.5, 50]])
    assert lens.unproject(np.empty((0, 2)), size).shape == (0, 3)
    assert np.isnan(lens.project([[0, 0, -1], [0, 0, 0]], size)).all() and np.isnan(lens.unproject([0, 0], size)).all()


def test_a_lens_survives_a_file_and_a_pickle_and_a_changed_file_is_read_again(tmp_path):
    path = tmp_path / "a,b.yaml"
    for spec in [KB, KB.replace("fx=300", "fx=333.25")]:
        wl.Lens(spec).save(path)
        assert wl.Lens(path).frame_size == (1280, 960)
        assert wl.locate(9, 9, lens=path) == wl.locate(9, 9, lens=f"{path},size=1280x960") == wl.locate(9, 9, lens=spec)
    assert pickle.loads(pickle.dumps(wl.Lens(KB))) == wl.Lens(KB) != wl.Lens(path)


@pytest.mark.parametrize("has_size", [True, False])
def test_copies_and_pickles_of_a_lens_do_not_need_its_file(tmp_path, has_size):
    path, size = tmp_path / "lens.json", '"image_width": 1280, "image_height": 960, ' if has_size else ""
    matrix = '"K": [300, 0, 640.5, 0, 310, 470, 0, 0, 1], "D": [0.03, -0.004, 0.001, 0]'
    path.write_text("{" + size + matrix + ', "distortion_model": "equidistant"}')
    lens = wl.Lens(path)
    path.unlink()
    again = pickle.loads(pickle.dumps(lens))
    assert copy.copy(lens) is lens and copy.deepcopy(lens) is lens and again == lens
    for frame_size in [(1280, 960), (640, 480)]:
        np.testing.assert_allclose(again.project([1, 2, 3], frame_size), lens.project([1, 2, 3], frame_size))


def test_save_expands_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    wl.Lens(KB).save("~/lens.yaml")
    assert wl.Lens(tmp_path / "lens.yaml").frame_size == (1280, 960)


def test_locate_takes_the_sampling_of_a_label_map():
    assert wl.locate(9, 9, lens=KB, sampling="nearest") == wl.locate(9, 9, lens=KB)


def test_what_is_assumed_about_a_lens_is_logged(caplog):
    with caplog.at_level(logging.WARNING, "warpline"):
        wl.Lens("auto")
    assert [(record.name, "assumes" in record.message) for record in caplog.records] == [("warpline", True)]


def test_locate_finds_the_floor_where_trigonometry_does():
    view = dict(yaw=np.float32(90), pitch=-45, size=(101, 101))
    place = wl.locate(50, 50, **CEILING, **view)
    np.testing.assert_allclose([*place.floor, place.yaw, place.pitch], [2.5, 0, 90, -45], atol=1e-9)
    np.testing.assert_allclose([*place.frame, *place.ray], [449.5, 299.5, 0.5**0.5, 0.5**0.5, 0], atol=1e-9)
    assert wl.locate(50, 0, **CEILING, pitch=0, size=(101, 101))[::4] == (None, None)

    x, y = np.arange(-1, 101), np.arange(101)[:, None]
    places = wl.locate(x, y, **CEILING, **view)
    assert places.ray.shape == (101, 102, 3) and np.isnan(places.yaw[:, 0]).all()
    for many, one in zip(places, wl.locate(7, 80, **CEILING, **view)):
        np.testing.assert_array_equal(many[80, 8], one)


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: wl.Lens("absent.yaml"), FileNotFoundError, "absent.yaml"),
        (lambda: wl.Lens("equidistnt"), ValueError, "equidistant"),
        (lambda: wl.Lens(180), TypeError, "lens"),
        (lambda: wl.Lens("equidistant,fov=180").project([0, 0, 1]), ValueError, "frame_size"),
        (lambda: wl.Lens("auto,fov=180").project([0, 0, 1], (9, 9)), ValueError, "picture"),
        (lambda: wl.Lens(KB).project([0, 1]), ValueError, "shape"),
        (lambda: wl.Lens(KB).project(["a", "b", "c"]), TypeError, "real"),
        (lambda: wl.Lens(KB).project([0, 0, 1], (-1, 9)), ValueError, "frame_size"),
        (lambda: wl.Lens(KB).save("absent/lens.yaml"), FileNotFoundError, "absent"),
        (lambda: wl.locate(-5, 0, lens=KB), ValueError, "outside"),
        (lambda: wl.locate(0, 0, lens=KB, ptich=3), ValueError, "pitch"),
        (lambda: wl.locate(0, 0, lens=KB, yaw=float("nan")), ValueError, "yaw"),
        (lambda: wl.locate(0, 0, lens=KB, yaw=[1, 2]), TypeError, "yaw"),
        (lambda: wl.locate(0, 0, lens=KB, size=(640.5, 480)), TypeError, "size"),
        (lambda: wl.locate([0], [0], lens=KB, map="source(x, y)"), ValueError, "map"),
        (lambda: wl.calibrate([]), ValueError, "nothing"),
        (lambda: wl.calibrate("absent.jpg", (9, 6)), FileNotFoundError, "absent.jpg"),
        (lambda: wl.calibrate("absent/*.jpg", (9, 6)), FileNotFoundError, "absent"),
        (lambda: wl.calibrate(np.zeros((99, 99), "u1"), (9, 1)), ValueError, "corners"),
        (lambda: wl.calibrate(np.zeros((99, 99), "u1"), (9, 6)), ValueError, "no checkerboard"),
        (lambda: wl.calibrate([np.zeros((9, 9, 2))], (9, 6)), ValueError, "channels"),
    ],
)
def test_a_fault_raises_the_usual_exception(call, error, words):
    with pytest.raises(error, match=words):
        call()


def photo(number):
    """Draws a board of 7x6 inner corners through an equidistant lens, in a place and at a tilt of its own."""

    def turn(a, b, angle):
        return a * np.cos(angle) - b * np.sin(angle), a * np.sin(angle) + b * np.cos(angle)

    y, x = np.mgrid[:720, :960] / 2 - 0.25
    x, y = turn(x - CENTRE[0], y - CENTRE[1], 0.8 * number)
    radius, tilt = np.hypot(x, y), 0.35 * (number % 3 - 1)
    scale = np.sin(radius / FOCAL) / radius
    x, z = turn(x * scale, np.cos(radius / FOCAL), 0.3 + 0.25 * (number % 2))
    (y, z), (eye_y, eye_z) = turn(y * scale, z, tilt), turn(0, -7.5, tilt)
    column, row = np.floor(4 - x * eye_z / z), np.floor(3.5 + eye_y - y * eye_z / z)
    is_black = (z > 0) & (abs(column - 3.5) < 4) & (abs(row - 3) < 4) & ((column + row) % 2 == 0)
    return (220 - 190 * is_black.reshape(360, 2, 480, 2).mean(axis=(1, 3))).astype(np.uint8)


def test_arrays_of_any_type_and_files_give_the_true_lens(tmp_path):
    photos = [photo(number) for number in range(8)]
    clip = tmp_path / "last.y4m"
    clip.write_bytes(b"YUV4MPEG2 W480 H360 F1:1 Cmono XCOLORRANGE=FULL\nFRAME\n" + photos[7].tobytes())
    images = [photos[0] / 255, photos[1].astype(np.uint16) * 16, np.dstack([photos[2]] * 3), *photos[3:7], clip]
    images[0][5, 5], images[1][5, 5] = 1e6, 65535
    lens = wl.calibrate(iter(images), board=(7, 6))
    np.testing.assert_allclose([lens.report[key] for key in ["fx", "fy", "cx", "cy"]], [FOCAL, FOCAL, *CENTRE], atol=1)
    assert lens.report["used"] == 8 and lens.rms < 0.3 and lens.frame_size == (480, 360)

    lens.save(tmp_path / "lens.json")
    places = [wl.locate(100, 100, lens=it) for it in [lens, tmp_path / "lens.json", pickle.loads(pickle.dumps(lens))]]
    np.testing.assert_allclose([place.frame for place in places], [places[0].frame] * 3, atol=1e-6)


def test_the_errors_of_calibrate_name_its_keywords():
    with pytest.raises(ValueError, match=r"give board=\(7, 6\)") as error:
        wl.calibrate([photo(number) for number in range(4)], board=(8, 7))
    assert "--" not in str(error.value)
