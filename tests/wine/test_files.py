# mypy: allow-untyped-decorators
"""Windows' paths, and files that other programs have open."""

import json

import pytest

from .rig import SMALL_VIEW, Windows, assert_green, eventually, pictures

LIVE = ["run", "-i", "demo,size=128x128", "--view=name=door,size=96x64", "--fps=10", "--listen=0"]


@pytest.mark.parametrize("root", ["D:\\", "d:/", "D://", "\\\\nas\\video\\", "\\\\?\\D:\\", ".\\"])
def test_every_kind_of_path_is_read_and_written(windows: Windows, root: str) -> None:
    windows.make_clip("Tür 1.y4m", "-pix_fmt yuv420p")
    windows.run("run", "-i", f"{root}Tür 1.y4m", *SMALL_VIEW, "-o", root + r"new\{view}\{n}.jpg,min_free=1MB")
    files = sorted((windows.folder / "new/door").glob("*.jpg"))
    assert len(files) == 10
    assert_green(pictures(files[-1]))


def test_paths_in_the_settings_start_from_their_file(windows: Windows) -> None:
    (windows.folder / "site").mkdir()
    windows.make_clip("site/a.png", "-frames:v 1")
    (windows.folder / "same.txt").write_text("rgb(r, g, b)")
    lines = [r"input = '.\a.png'", r"output = ['out\{view}.png']", "[views.door]", 'size = "96x64"', "fov = 60"]
    (windows.folder / "site/a.toml").write_text("\r\n".join([*lines, r"color = '@D:\same.txt'"]))
    windows.run("run", "-c", r"D:\site\a.toml")
    assert_green(pictures(windows.folder / "site/out/door.png"))
    (windows.folder / "b.toml").write_text(r'input = "D:\site\a.png"')
    assert "backslashes needs single quotes" in windows.run("check", "-c", "b.toml", status=2)


@pytest.mark.parametrize(
    "outputs, words",
    [
        (["12:30.jpg"], "cannot hold ':'"),
        (["D:\\out\\"], "is a folder"),
        ([r"d:\A.Y4M"], "overwrite the input"),
        ([r"\\nas\video\a.y4m"], "overwrite the input"),
        (["b.jpg", "B.JPG"], "the same place"),
    ],
)
def test_names_that_would_lose_data_are_refused(windows: Windows, outputs: list[str], words: str) -> None:
    windows.make_clip("a.y4m", "-pix_fmt yuv420p")
    assert words in windows.run("run", "-i", "a.y4m", *(f"--output={name}" for name in outputs), status=2)


def test_a_picture_that_a_reader_holds_is_reported_and_then_replaced_again(windows: Windows) -> None:
    path, service = windows.folder / "latest.jpg", windows.start(*LIVE, "-o", "latest.jpg")
    eventually("a picture", path.exists)
    with windows.holding_open("latest.jpg"):
        service.wait_for("close the program that has it open")
        held = path.read_bytes()
    eventually("a new picture", lambda: path.read_bytes() != held)
    assert service.press_ctrl_c() == 0 and [file.name for file in windows.folder.iterdir()] == ["latest.jpg"]


def test_retention_goes_on_past_a_file_that_a_player_holds(windows: Windows) -> None:
    first, output = windows.folder / "000000.jpg", "{n}.jpg,max_bytes=20kB"
    windows.run(*LIVE[:-1], "--frames=1", "-o", output)
    with windows.holding_open(first.name):
        service = windows.start(*LIVE, "-o", output)
        service.wait_for("stays until")
        eventually("later deletions", lambda: not first.with_name("000002.jpg").exists())
        assert first.exists()
    eventually("its deletion", lambda: not first.exists())
    assert "cannot write" not in service.log.read_text()


def test_the_journal_is_compacted_while_it_is_open(windows: Windows) -> None:
    windows.run("render", "x/w", "--size=8x8", "--frames=1200", "-o", "{n}.jpg,max_bytes=10kB")
    [journal] = windows.folder.glob(".warpline-*.journal")
    assert len(journal.read_text().splitlines()) < 400 and len(list(windows.folder.iterdir())) < 30


def test_steering_survives_a_restart(windows: Windows) -> None:
    (windows.folder / "a.toml").write_text(r"state_file = 'D:\state\door.json'")
    for yaw in (10, 20):
        service = windows.start(*LIVE, "-c", "a.toml")
        assert json.loads(service.fetch("/api/views/door"))["yaw"] == yaw - 10
        service.fetch("/api/views/door", "PATCH", {"yaw": yaw})
        assert service.press_ctrl_c() == 0 and "cannot" not in service.log.read_text()
