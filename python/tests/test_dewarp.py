"""Tests `dewarp` against OpenCV and plain NumPy, with every type, layout and place of array."""

import multiprocessing
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import IS_WINDOWS

import warpline as wl

LENS = "equidistant,fov=190"
VIEW = dict(lens=LENS, yaw=55, pitch=-10, fov=80, size=(250, 141))
TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64"]


def scene(channels=3, height=240, width=320):
    """Returns smooth waves from 0 to 1, which differ in each channel."""
    y, x, c = np.ogrid[:height, :width, :channels]
    return 0.5 + 0.25 * np.sin(x * (0.11 + 0.03 * c) + c) + 0.25 * np.cos(y * (0.17 - 0.02 * c) + x * 0.02)


def photo(channels=3):
    return np.round(scene(channels) * 255).astype(np.uint8)


def positions():
    """Returns the x and y in the frame of each pixel of VIEW, and its angle in degrees inside the lens's edge."""
    (width, height), yaw, pitch = VIEW["size"], np.radians(VIEW["yaw"]), np.radians(VIEW["pitch"])
    x, y = np.meshgrid(np.arange(width) - (width - 1) / 2, np.arange(height) - (height - 1) / 2)
    z = width / 2 / np.tan(np.radians(VIEW["fov"] / 2))
    y, z = y * np.cos(pitch) - z * np.sin(pitch), y * np.sin(pitch) + z * np.cos(pitch)
    x, z = x * np.cos(yaw) + z * np.sin(yaw), z * np.cos(yaw) - x * np.sin(yaw)
    angle = np.degrees(np.arctan2(np.hypot(x, y), z))
    scale = angle / 95 * 120 / np.hypot(x, y)
    return 159.5 + x * scale, 119.5 + y * scale, 95 - angle


def bilinear(image, x, y):
    left, top = x.astype(int), y.astype(int)
    across, down = (x - left)[..., None], (y - top)[..., None]
    rows = [image[row, left] * (1 - across) + image[row, left + 1] * across for row in (top, top + 1)]
    return rows[0] * (1 - down) + rows[1] * down


def differences(a, b):
    assert (a.shape, a.dtype) == (b.shape, b.dtype)
    return np.abs(a.astype(float) - b)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 7])
def test_every_type_matches_numpy(target, dtype, channels):
    low, high = (-1e6, 3e6) if "float" in dtype else (np.iinfo(dtype).min * 0.99, np.iinfo(dtype).max * 0.99)
    image = (low + scene(channels) * (high - low)).astype(dtype)
    found, (x, y, inside) = wl.dewarp(image, target=target, **VIEW), positions()
    assert (type(found), found.shape, found.dtype) == (np.ndarray, (141, 250, channels), image.dtype)
    assert np.abs(found - bilinear(image, x, y))[inside > 0.01].max() <= 0.6 + 0.003 * (high - low)
    assert (inside < -0.01).any() and not found[inside < -0.01].any()


@pytest.mark.parametrize("sampling", ["nearest", "bilinear", "bicubic"])
def test_views_match_opencv(target, sampling):
    cv2 = pytest.importorskip("cv2")
    x, y, inside = positions()
    flag = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}[sampling]
    expected = cv2.remap(photo(), x.astype(np.float32), y.astype(np.float32), flag)
    errors = differences(wl.dewarp(photo(), sampling=sampling, target=target, **VIEW), expected)[inside > 0.01]
    assert np.quantile(errors, 0.97) <= 1 and errors.mean() < 0.5


@pytest.mark.parametrize(("sampling", "tolerance"), [("bilinear", 0.02), ("nearest", 0.52)])
def test_a_view_of_coordinates_gives_the_positions(target, sampling, tolerance):
    x, y, inside = positions()
    coordinates = np.dstack(np.meshgrid(np.arange(320.0), np.arange(240.0)))
    found = wl.dewarp(coordinates, sampling=sampling, target=target, **VIEW)
    assert np.abs(found - np.dstack([x, y]))[inside > 0.01].max() < tolerance


def test_grey_keeps_its_axes_and_is_one_channel_of_colour(target):
    colour = wl.dewarp(photo(), target=target, **VIEW)
    assert differences(wl.dewarp(photo()[..., 1].copy(), target=target, **VIEW), colour[..., 1]).max() == 0
    assert differences(wl.dewarp(photo()[..., 1:2].copy(), target=target, **VIEW), colour[..., 1:2]).max() == 0


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(
    "index", [np.s_[..., ::-1], np.s_[..., :3], np.s_[..., 2::-1], np.s_[..., 3], np.s_[9:, 30:-7], np.s_[::-1, ::-2]]
)
def test_strided_images_give_what_their_copies_give(target, dtype, index):
    whole, view = photo(4).astype(dtype), dict(lens=LENS, fov=150, size=(90, 70), target=target)
    expected = wl.dewarp(whole[index].copy(), **view)
    for image in [whole[index], np.asfortranarray(whole[index]), wl.to_device(whole, target)[index]]:
        assert differences(np.asarray(wl.dewarp(image, **view)), expected).max() <= 1


def test_unusual_arrays_keep_their_type(target):
    wide, view = photo().astype(np.uint16), dict(VIEW, target=target)
    unaligned = np.frombuffer(b"\0" + wide.tobytes(), np.uint16, offset=1).reshape(wide.shape)
    for image in [unaligned, wide.astype(">u2")]:
        assert np.array_equal(wl.dewarp(image, **view), wl.dewarp(wide, **view))
    assert (
        differences(wl.dewarp(wide.astype(np.float16), **view), wl.dewarp(wide, **view).astype(np.float16)).max() < 0.7
    )
    mask = wl.dewarp(photo() > 128, **view)
    assert mask.dtype == bool and np.array_equal(mask, wl.dewarp(photo(), sampling="nearest", **view) > 128)


def test_nearest_invents_no_label(target):
    labels = np.random.RandomState(1).choice(np.array([3, 2**62 + 1, -7]), (240, 320))
    found = wl.dewarp(
        labels, lens="dual,fov=200", projection="equirect", size=(64, 32), sampling="nearest", target=target
    )
    assert {3, 2**62 + 1, -7} <= set(found.flat) <= {0, 3, 2**62 + 1, -7}


def test_nan_stays_out_of_what_the_lens_does_not_see(target):
    found, inside = wl.dewarp(np.full((240, 320), np.nan, np.float32), target=target, **VIEW), positions()[2]
    assert np.isnan(found[inside > 0.01]).all() and (found[inside < -0.01] == 0).all()


def test_a_shrunk_view_is_antialiased_unless_that_is_turned_off(target):
    squares, view = (
        (np.indices((600, 600)).sum(0) % 2 * 254).astype(np.uint8),
        dict(lens=LENS, size=(50, 40), target=target),
    )
    assert wl.dewarp(squares, **view).std() < 3 and wl.dewarp(squares, antialias=False, **view).std() > 30


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_shrunk_views_of_bytes_and_floats_agree(channels):
    image, view = np.round(scene(channels, 600, 800) * 255), dict(lens=LENS, fov=100, size=(96, 64))
    floats = wl.dewarp(image.astype(np.float32), **view)
    assert np.abs(wl.dewarp(image.astype(np.uint8), **view) - floats).max() < 1.5


def test_device_arrays_come_from_device_arrays_or_on_request(target):
    expected, there = wl.dewarp(photo(), target=target, **VIEW), wl.to_device(photo(), target)
    for found in [wl.dewarp(there, **VIEW), wl.dewarp(photo(), device=True, target=target, **VIEW)]:
        assert isinstance(found, wl.DeviceArray) and found.device == there.device
        assert np.array_equal(np.asarray(found), expected)
    assert type(wl.dewarp(there, device=False, **VIEW)) is np.ndarray


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_other_libraries_arrays_stay_on_the_gpu(gpu, library):
    other, planes = pytest.importorskip(library), np.ascontiguousarray(photo().transpose(2, 0, 1))
    if library == "torch":
        found = other.from_dlpack(wl.dewarp(other.from_numpy(planes).cuda().permute(1, 2, 0), **VIEW))
        assert found.is_cuda
    else:
        found = other.asarray(wl.dewarp(other.asarray(planes).transpose(1, 2, 0), **VIEW))
    assert found.tolist() == wl.dewarp(photo(), target="cuda", **VIEW).tolist()


def test_out_may_be_strided_elsewhere_or_the_image_itself(target):
    expected, sheet = wl.dewarp(photo(), target=target, **VIEW), np.full((141, 300, 3), 9, np.uint8)
    for out in [np.empty_like(expected), sheet[:, 20:270], wl.empty(expected.shape, np.uint8, target)]:
        assert wl.dewarp(photo(), out=out, target=target, **VIEW) is out and np.array_equal(np.asarray(out), expected)
    assert (sheet[:, :20] == 9).all() and (sheet[:, 270:] == 9).all()
    image, view = wl.to_device(photo(), target), dict(VIEW, size=(320, 240), target=target)
    assert np.array_equal(np.asarray(wl.dewarp(image, out=image, **view)), wl.dewarp(photo(), **view))


def test_auto_tells_cameras_of_one_size_apart(target):
    y, x = np.ogrid[:240, :320]
    for radius in [80, 110, 80]:
        image = np.where(np.hypot(x - 159.5, y - 119.5) < radius, 60 + photo(1)[..., 0] // 2, 0).astype(np.uint8)
        expected = wl.dewarp(image, lens=f"equidistant,fov=180,radius={radius}", size=(80, 60), target=target)
        for array in [image, wl.to_device(image, target)]:
            assert differences(np.asarray(wl.dewarp(array, size=(80, 60), target=target)), expected).mean() < 1


def test_auto_follows_a_small_shift_and_ignores_a_hot_pixel():
    y, x = np.ogrid[:1000, :1000]
    for centre in [499.5, 503.5]:
        image = np.where(np.hypot(x - centre, y - 499.5) < 450, 400 + x // 2, 0).astype(np.uint16)
        image[5, 5] = 65535
        expected = wl.dewarp(image, lens=f"equidistant,fov=180,radius=450,cx={centre},cy=499.5", size=(80, 60))
        assert differences(wl.dewarp(image, size=(80, 60)), expected).mean() < 0.7


def test_auto_warns_once_if_no_circle_shows(caplog):
    for _ in range(2):
        wl.dewarp(np.full((123, 157), 200, np.uint8), size=(8, 8))
    assert [record.levelname for record in caplog.records if "no image circle" in record.message] == ["WARNING"]


def test_a_calibration_file_that_changes_is_read_again(tmp_path):
    path, views = tmp_path / "lens.yaml", []
    for fov in [120, 190]:
        lens = wl.Lens(f"equidistant,fov={fov},size=320x240")
        lens.save(path)
        views.append(wl.dewarp(photo(), lens=str(path), size=(80, 60)))
        assert differences(views[-1], wl.dewarp(photo(), lens=lens, size=(80, 60))).max() <= 1
    assert differences(*views).mean() > 5


@pytest.mark.parametrize(
    ("image", "keys", "error", "words"),
    [
        (np.zeros(5), {}, ValueError, r"not \(5,\)"),
        (np.zeros((2, 4, 4, 3)), {}, ValueError, "height, width, channels"),
        (np.zeros((0, 4)), {}, ValueError, "empty"),
        (np.zeros((3, 4, 640)), {}, ValueError, "1 to 512 channels"),
        (np.broadcast_to(0, (40000, 4)), {}, ValueError, "too large"),
        (np.zeros((4, 4), complex), {}, TypeError, "complex"),
        ("photo.jpg", {}, TypeError, "open"),
        (np.zeros((4, 4)), dict(color="r"), ValueError, "color"),
        (np.zeros((4, 4)), dict(yow=3), (TypeError, ValueError), "yaw"),
        (np.zeros((4, 4)), dict(size=(3, 2), out=np.zeros((3, 2))), ValueError, r"view has \(2, 3\)"),
        (np.zeros((4, 4)), dict(size=(3, 2), out=np.zeros((2, 3), np.uint8)), TypeError, "float64"),
    ],
)
def test_wrong_arguments_are_named(image, keys, error, words):
    with pytest.raises(error, match=words):
        wl.dewarp(image, lens=LENS, **keys)


def large_view(yaw):
    return wl.dewarp(photo(), lens=LENS, yaw=yaw, size=(640, 360))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forked_children_get_the_same_views():
    expected = [large_view(yaw) for yaw in range(8)]
    with ThreadPoolExecutor(4) as threads:
        assert np.array_equal(list(threads.map(large_view, range(8))), expected)
    with multiprocessing.get_context("spawn" if IS_WINDOWS else "fork").Pool(1) as children:
        assert np.array_equal(children.map_async(large_view, [7, 8]).get(60), [expected[7], large_view(8)])


def test_ctrl_c_ends_a_long_call():
    # The timer runs only if the call has released the GIL.
    image, timer = np.zeros((200, 200, 64), np.int8), threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    out = np.zeros((12000, 1000, 64), np.int8)
    out[-1] = 1
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        wl.dewarp(image, lens=LENS, fov=5, size=(1000, 12000), sampling="bicubic", out=out)
        time.sleep(1)
    assert out[-1].all()


def test_a_picture_that_opencv_could_not_read_is_named():
    with pytest.raises(TypeError, match="imread"):
        wl.dewarp(None)
