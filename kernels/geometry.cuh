// Maps a view's pixel to a position in the frame. `src/optics/geometry/` does the same in f64.
#pragma once
#include "params.cuh"
#include "trig.cuh"

struct Ray {
    float x, y, z;
};

// A position in the frame, and the angle between its ray and the lens's axis.
struct FramePoint {
    float at[2];
    float angle;
};

DEVICE Ray rotate(const float (&rotation)[3][3], Ray ray) {
    auto rotated = [&](int row) { return rotation[row][0] * ray.x + rotation[row][1] * ray.y + rotation[row][2] * ray.z; };
    return {rotated(0), rotated(1), rotated(2)};
}

DEVICE Ray to_camera(const ViewParams& view, Ray ray) { return rotate(view.rotation, ray); }

DEVICE float normalise(const ViewParams& view, int axis, float pixel) { return (pixel - view.centre[axis]) * view.inverse_focal[axis]; }

// Returns the angle by which a pixel lies past a pole of the projection. The view is black where it is positive.
DEVICE float past_pole(const ViewParams& view, float x, float y) {
    x = normalise(view, 0, x), y = normalise(view, 1, y);
    return view.shape == SHAPE_SPHERE ? absolute(y) - PI / 2 : view.shape == SHAPE_EQUIDISTANT ? square_root(x * x + y * y) - PI : -1e30f;
}

// Returns a pixel's ray in the camera's axes.
template <bool COMMON_CASE = false>
DEVICE Ray view_ray(const ViewParams& view, float x, float y) {
    x = normalise(view, 0, x), y = normalise(view, 1, y);
    Ray ray = {x, y, 1};
    if (!COMMON_CASE && view.shape != SHAPE_FLAT) {
        float square = x * x + y * y;
        if (view.shape == SHAPE_CYLINDER) {
            ray = {sine(x), y, cosine(x)};
        } else if (view.shape == SHAPE_SPHERE) {
            ray = {cosine(y) * sine(x), sine(y), cosine(y) * cosine(x)};
        } else if (view.shape == SHAPE_STEREOGRAPHIC) {
            ray.z = 1 - 0.25f * square;
        } else {
            float angle = square_root(square), scale = sine(angle) * reciprocal(maximum(angle, 1e-30f));
            ray = {x * scale, y * scale, cosine(angle)};
        }
    }
    return to_camera(view, ray);
}

// A point on the lens's normalised image plane.
struct PlanePoint {
    float x, y;
};

// Projects a ray by the LENS_SPHERES model. `square` is the ray's squared distance from the optical axis.
DEVICE PlanePoint through_spheres(const float (&terms)[MAX_OCAM_TERMS], Ray ray, float square) {
    float xi = terms[0], alpha = terms[1], beta = terms[2], depth = ray.z + xi * square_root(square + ray.z * ray.z);
    float scale = reciprocal(alpha * square_root(beta * square + depth * depth) + (1 - alpha) * depth);
    float x = ray.x * scale, y = ray.y * scale, t = x * x + y * y;
    auto d = [&](int index) { return terms[3 + index]; };
    float gain = (1 + t * (d(0) + t * (d(1) + t * d(4)))) * reciprocal(1 + t * (d(5) + t * (d(6) + t * d(7))));
    return {x * gain + 2 * d(2) * x * y + d(3) * (t + 2 * x * x) + t * (d(8) + t * d(9)),
            y * gain + d(2) * (t + 2 * y * y) + 2 * d(3) * x * y + t * (d(10) + t * d(11))};
}

DEVICE float lens_centre(const LensParams& lens, int axis, bool in_back) { return in_back ? lens.back_centre[axis] : lens.centre[axis]; }

// Returns whether a ray is nearer to the axis of a rear lens than to the front one's.
DEVICE bool faces_back(const LensParams& lens, Ray ray) { return lens.has_back && rotate(lens.back_rotation, ray).z > ray.z; }

// Returns whether a position in the frame belongs to the image of a rear lens.
DEVICE bool is_in_back_image(const LensParams& lens, const float (&at)[2]) {
    auto square = [&](const float (&centre)[2]) { return (at[0] - centre[0]) * (at[0] - centre[0]) + (at[1] - centre[1]) * (at[1] - centre[1]); };
    return lens.has_back && square(lens.back_centre) < square(lens.centre);
}

// Returns whether a lens is drawn over black. Of two, that is the rear one, so that its gain can be applied to whole tiles.
DEVICE bool is_drawn_first(const LensParams& lens, bool in_back) { return in_back == lens.has_back; }

// Projects a ray into the frame. With `in_back`, it goes through the rear lens of a dual fisheye.
template <bool COMMON_CASE = false>
DEVICE FramePoint project(const LensParams& lens, Ray ray, bool in_back) {
    if (in_back) ray = rotate(lens.back_rotation, ray);
    float square = ray.x * ray.x + ray.y * ray.y, off_axis = square_root(square);
    float angle = arctangent(off_axis, ray.z);
    auto at_radius = [&](float radius) {
        float scale = radius * reciprocal(maximum(off_axis, 1e-30f));
        return PlanePoint{ray.x * scale, ray.y * scale};
    };
    const auto& k = lens.terms;
    PlanePoint plane;
    if (COMMON_CASE || lens.kind == LENS_KANNALA_BRANDT) {
        float t = angle * angle;
        plane = at_radius(angle * (1 + t * (k[0] + t * (k[1] + t * (k[2] + t * k[3])))));
    } else if (lens.kind == LENS_SPHERES) {
        plane = through_spheres(k, ray, square);
    } else if (lens.kind == LENS_OCAM) {
        float radius = 0;
#pragma unroll 4
        for (int power = MAX_OCAM_TERMS - 1; power >= 0; power--) radius = radius * (angle - PI / 2) + k[power];
        plane = at_radius(radius);
    } else {
        // The factor is just below 1, so that rounding never puts the seam or a pole outside the frame.
        float level = square_root(ray.x * ray.x + ray.z * ray.z);
        plane = {0.9999995f * arctangent(ray.x, ray.z), 0.9999995f * arctangent(ray.y, level)};
    }
    if (in_back) plane = {plane.x * lens.back_scale, plane.y * lens.back_scale};
    float x = lens.focal[0] * plane.x + lens.skew[0] * plane.y, y = lens.focal[1] * plane.y + lens.skew[1] * plane.x;
    return {{x + lens_centre(lens, 0, in_back), y + lens_centre(lens, 1, in_back)}, angle};
}

// Returns whether this is a flat view through one ordinary fisheye. For that case, `COMMON_CASE` selects branchless code.
DEVICE bool is_common_case(const LensParams& lens, const ViewParams& view) {
    return view.shape == SHAPE_FLAT && lens.kind == LENS_KANNALA_BRANDT && !lens.has_back;
}

template <bool COMMON_CASE = false>
DEVICE FramePoint map_pixel(const LensParams& lens, const ViewParams& view, float x, float y, bool in_back) {
    return project<COMMON_CASE>(lens, view_ray<COMMON_CASE>(view, x, y), in_back);
}

// Returns how far a position lies outside the frame along one axis. Inside, the result is negative.
DEVICE float past_frame(const SourceParams& source, int axis, float at) {
    float half = 0.5f * source.components[0].plane.size[axis];
    return absolute(at + 0.5f - half) - half;
}

DEVICE bool is_in_frame(const SourceParams& source, const float (&at)[2]) {
    return past_frame(source, 0, at[0]) <= 0 && past_frame(source, 1, at[1]) <= 0;
}

// Returns how far a position lies outside a lens's image circle. Inside, the result is negative.
DEVICE float past_circle(const LensParams& lens, const float (&at)[2], bool in_back) {
    float x = at[0] - lens_centre(lens, 0, in_back), y = at[1] - lens_centre(lens, 1, in_back);
    return square_root(x * x + y * y) - lens.circle;
}

DEVICE bool is_seen(const SourceParams& source, const LensParams& lens, FramePoint point, bool in_back) {
    return point.angle <= lens.max_angle && past_circle(lens, point.at, in_back) <= 0 && is_in_frame(source, point.at);
}

// Projects a ray through the lens that faces it, and returns whether that lens sees it.
DEVICE bool find_ray(const SourceParams& source, const LensParams& lens, Ray ray, FramePoint& point) {
    bool in_back = faces_back(lens, ray);
    point = project(lens, ray, in_back);
    return is_seen(source, lens, point, in_back);
}

// Returns a lens's weight at a pixel of the view, which shows `point`.
DEVICE float lens_share(const BatchParams& batch, const ViewParams& view, float x, float y, FramePoint point, bool in_back) {
    if (!is_seen(batch.source, batch.lens, point, in_back) || past_pole(view, x, y) > 0) return 0;
    return is_drawn_first(batch.lens, in_back) ? 1 : saturated_fma(batch.lens.max_angle - point.angle, batch.lens.fade, 0);
}

// Reads a position from the view's coordinate buffer. A chroma sample lies between pixels, so it gets the mean of its
// neighbours' positions, unless the map jumps there.
DEVICE FramePoint read_coordinates(const ViewParams& view, float x, float y) {
    int left = x, top = y, right = x + 0.5f, bottom = y + 0.5f;
    auto mean = [&](int axis) {
        auto at = [&](int column, int row) { return view.coordinates[2 * (row * view.size[0] + column) + axis]; };
        float all = ((at(left, top) + at(right, top)) + (at(left, bottom) + at(right, bottom))) * 0.25f;
        return absolute(all - at(left, top)) > 16 ? at(left, top) : all;
    };
    return {{mean(0), mean(1)}, 0};
}

// Computes the exact position of a point of the view, and returns the lens's share in it.
DEVICE float locate(const BatchParams& batch, const ViewParams& view, float x, float y, bool in_back, FramePoint& point) {
    if (view.coordinates) {
        point = read_coordinates(view, x, y);
        return is_in_frame(batch.source, point.at) && is_in_back_image(batch.lens, point.at) == in_back;
    }
    point = map_pixel(batch.lens, view, x, y, in_back);
    return lens_share(batch, view, x, y, point, in_back);
}

// In a frame whose right edge joins its left, the outermost half pixel is blended with the other side. This returns
// the other side's weight, and moves `across` there.
DEVICE float wrap_round(const BatchParams& batch, float& across) {
    float width = batch.source.components[0].plane.size[0], share = maximum(maximum(-across, across + 1 - width), 0.0f);
    across += across < 0 ? width : -width;
    return batch.lens.wraps ? share : 0;
}
