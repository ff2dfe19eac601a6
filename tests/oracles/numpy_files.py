"""Saves one camera in the ways that people do with NumPy, in the folder that the argument names.

Each way has a folder of its own. A file there that starts with `bad` must be refused.
"""

import os
import pickle
import sys
from pathlib import Path

import numpy as np

K = np.array([[300.0, 0, 320], [0, 310, 240], [0, 0, 1]])
D = np.array([[0.125], [0.03125], [-0.015625], [0.0078125]])


def enter(root: Path, name: str) -> None:
    (root / name).mkdir()
    os.chdir(root / name)


def main(root: Path) -> None:
    names = [
        ("K", "D"),
        ("mtx", "dist"),
        ("camera_matrix", "dist_coeffs"),
        ("calibration_matrix", "distortion_coefficients"),
        ("CameraMtx", "CameraDist"),
        ("calibDataMTX", "calibDataDIST"),
        ("left_camera_mtx", "left_dist"),
        ("K_1", "D_1"),
    ]
    for (matrix, terms), dtype in zip(names, ["<f8", ">f8", "<f4", ">f4"] * 2, strict=True):
        enter(root, matrix)
        np.save(matrix, np.asfortranarray(K, dtype) if "4" in dtype else K.astype(dtype))
        np.save(terms, D.astype(dtype))
    enter(root, "pair")
    for name, array in [("K_left", K.astype(">i2")), ("D_left", D.T), ("K_right", K.T.copy().T)]:
        np.save(name, array)
    with Path("D_right.npy").open("wb") as file:
        np.lib.format.write_array(file, D.ravel(), version=(2, 0))
    enter(root, "archives")
    ragged = np.array([np.zeros(3), np.zeros(4)], dtype=object)
    np.savez("tutorial", ret=0.3, mtx=K, dist=D, rvecs=ragged, map_x=np.zeros((99, 99)), roi=[1, 2, 30, 40])
    np.savez_compressed("deflated", K=K, D=D, DIM=(640, 480), model=b"fisheye")
    np.savez("positional", 0.3, K, D, np.zeros((9, 3, 1)))
    np.savez("own_names", intr=K, lens_coefs=D)
    enter(root, "refused")
    np.save("bad pickle", {"K": K, "D": D})
    np.savez("bad pickle", K=K, D=ragged)
    for protocol in [0, 2, 4]:
        Path(f"bad pickle.p{protocol}").write_bytes(pickle.dumps({"K": K}, protocol))
    np.save("bad beside", K)
    np.save("bad float64", K.astype(complex))
    np.savez_compressed("bad elements", K=K, D=np.zeros(10**6))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
