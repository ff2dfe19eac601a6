"""Reads calibration files with OpenCV's FileStorage, and projects a ray through each.

The arguments are the ray as a JSON list, and then the files. The script prints a JSON list of
positions, one for each file.
"""

import json
import sys

import cv2
import numpy as np


def project(ray: list[float], path: str) -> list[float]:
    file = cv2.FileStorage(path, cv2.FILE_STORAGE_READ)
    camera = file.getNode("camera_matrix").mat()
    terms = file.getNode("distortion_coefficients").mat()
    is_fisheye = file.getNode("distortion_model").string() == "equidistant"
    project_points = cv2.fisheye.projectPoints if is_fisheye else cv2.projectPoints
    points = project_points(np.array([[ray]]), np.zeros(3), np.zeros(3), camera, terms)[0]
    return [float(value) for value in points.ravel()]


if __name__ == "__main__":
    json.dump([project(json.loads(sys.argv[1]), path) for path in sys.argv[2:]], sys.stdout)
