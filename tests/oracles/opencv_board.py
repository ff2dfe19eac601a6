"""Checks a fisheye calibration against OpenCV's own corners, file reader and projection.

The arguments are the board's columns and rows, the calibration file, and then the pictures. For
each picture in which OpenCV finds the board, it solves the board's pose through the calibration.
It prints a JSON list with each such picture's RMS reprojection error, in pixels.
"""

import json
import sys

import cv2
import numpy as np


def error(path: str, size: tuple[int, int], camera: np.ndarray, terms: np.ndarray) -> float | None:
    picture = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
    found, corners = cv2.findChessboardCorners(picture, size)
    if not found:
        return None
    corners = cv2.cornerSubPix(picture, corners, (5, 5), (-1, -1), (cv2.TERM_CRITERIA_COUNT, 30, 0))
    corners = corners.reshape(-1, 1, 2).astype(float)
    board = np.array([[[x, y, 0.0]] for y in range(size[1]) for x in range(size[0])])
    flat = cv2.fisheye.undistortPoints(corners, camera, terms)
    _, turn, shift = cv2.solvePnP(board, flat, np.eye(3), None)
    landed = cv2.fisheye.projectPoints(board, turn, shift, camera, terms)[0]
    return float(np.sqrt(((landed - corners) ** 2).sum(axis=2).mean()))


def main() -> None:
    columns, rows, calibration, *pictures = sys.argv[1:]
    file = cv2.FileStorage(calibration, cv2.FILE_STORAGE_READ)
    lens = [file.getNode(key).mat() for key in ("camera_matrix", "distortion_coefficients")]
    errors = [error(path, (int(columns), int(rows)), *lens) for path in pictures]
    json.dump([value for value in errors if value is not None], sys.stdout)


if __name__ == "__main__":
    main()
