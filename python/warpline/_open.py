"""Opens a file or a camera for timed frames of named views."""

from __future__ import annotations

import os
import weakref
from typing import Any, Iterator, Mapping

from . import _native
from ._lens import Lens, as_lens
from ._locate import Location, locate_with
from ._specs import mount_spec, path_spec, view_keys


class Frame(Mapping[str, Any]):
    """Every view of one frame, by name, as RGB of height x width x 3. The caller may keep and change them."""

    #: The frame's place in the input, from 0. Frames that were skipped count too.
    index: int
    #: The frames left out just before this one: damaged or failed ones, and a camera's that came too fast.
    skipped: int
    #: The seconds since the input's start, on the source's own clock if it has one.
    time: float
    #: When the frame was captured, as `time.time` counts, for a camera or for a file that states its date.
    wall_time: float | None
    _aim: _native.AimedViews | None

    def __init__(self, parts: _native._FrameParts) -> None:
        self.index, self.skipped, self.time, self.wall_time, pictures, self._aim = parts
        self._pictures = dict(pictures)

    def locate(self, name: str, x: Any, y: Any) -> Location:
        """Works like `warpline.locate`, for a view as it was aimed in this frame."""
        if self._aim is None:
            raise ValueError("a frame that was pickled keeps only its pictures and times; use warpline.locate")
        return locate_with(self._aim.locator(name), x, y)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_aim": None}

    # Unlike a pickle, a copy keeps the views' aim.
    def __copy__(self) -> Frame:
        frame = object.__new__(Frame)
        vars(frame).update(vars(self))
        return frame

    def __getitem__(self, name: str) -> Any:
        if name not in self._pictures:
            raise KeyError(f"there is no view {name!r}; the views are {', '.join(self._pictures)}")
        return self._pictures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._pictures)

    def __len__(self) -> int:
        return len(self._pictures)

    # A mapping would compare its arrays, which have no single truth value.
    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        views = ", ".join(f"{name} {picture.shape[1]}x{picture.shape[0]}" for name, picture in self.items())
        return f"<Frame {self.index} at {self.time:.3f} s: {views}>"


class Stream:
    """An open input from `open`: an iterator of frames and a context manager, which threads may share."""

    def __init__(self, native: _native.Stream) -> None:
        self._native = native
        # This also runs at the interpreter's exit, so that no thread is inside the GPU's driver then.
        self._close = weakref.finalize(self, native.close)

    @property
    def is_live(self) -> bool:
        """Whether the input is a camera, which has no end and does not wait for the caller."""
        return self._native.is_live

    def read(self, timeout: float | None = None) -> Frame | None:
        """Returns a file's next frame or a camera's newest, or `None` once the stream has ended or is closed.

        After `timeout` seconds it raises `TimeoutError`, and the stream stays open. So it does after a view has failed,
        which costs that frame, and which `steer` may mend. Any other failure ends the stream.
        """
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout must be None, or 0 seconds or more, not {timeout}")
        parts = self._native.read(timeout)
        return None if parts is None else Frame(parts)

    def steer(self, name: str, /, **keys: Any) -> None:
        """Changes some of a view's keys from the next frame on. `None` gives a key its default back."""
        if not self._native.steer(name, view_keys(keys, resets=True)):
            raise ValueError("the stream is closed")

    def locate(self, name: str, x: Any, y: Any) -> Location:
        """Works like `warpline.locate`, for a view as it is aimed now. It waits for the first frame, and leaves it."""
        aim = self._native.aimed_views()
        if aim is None:
            raise ValueError("the stream is closed")
        return locate_with(aim.locator(name), x, y)

    def close(self) -> None:
        """Releases the input, and stops its threads and child programs. Frames that were read stay valid."""
        self._close()

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> Frame:
        frame = self.read()
        if frame is None:
            raise StopIteration
        return frame

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open(
    input: str | os.PathLike[str],
    *,
    lens: Lens | str | os.PathLike[str] | None = None,
    mount: str | None = None,
    views: Mapping[str, Mapping[str, Any]] | None = None,
    device: bool = False,
    target: str | None = None,
) -> Stream:
    """Opens anything that the command's `--input` takes: a clip, images, an RTSP or HTTP URL, a V4L2 camera or `demo`.

    `views` maps names to a view's keys, as in `{"door": dict(yaw=30, size=(640, 480))}`. Without it there is one
    default view, named `view1`. With `device`, the pictures are `DeviceArray`s that never touch the host.

    A file gives every frame and then ends. A camera gives its newest frame. One that cannot be reached raises
    `WarplineError` at the first frame, and one that is lost later is reconnected.
    """
    if views is not None and not isinstance(views, Mapping):
        raise TypeError(f"views must be a dict of names and their keys, not {type(views).__name__}")
    if not isinstance(device, bool):
        raise TypeError('device must be True or False; target="cuda:N" chooses the GPU')
    named = [(name, view_keys(keys)) for name, keys in (views or {}).items()]
    native_lens = None if lens is None else as_lens(lens)._native
    return Stream(_native.Stream(path_spec(input, "input"), native_lens, mount_spec(mount), named, device, target))
