// The ceiling job of npp_nvjpeg.cu: four 90 degree views and a panorama from a 190 degree lens on a
// ceiling. ceiling.py gives the same job to warpline.
#pragma once

namespace ceiling {

constexpr int SIDE = 2560, QUAD = 4, PICTURES = QUAD + 1;
constexpr double MAX_ANGLE = 95 * M_PI / 180, PITCH = -45 * M_PI / 180;
constexpr NppiSize FRAME = {SIDE, SIDE}, FLAT = {960, 540}, PANORAMA = {1920, 480};
const char* const NAMES[PICTURES] = {"yaw0", "yaw90", "yaw180", "yaw270", "panorama"};

// Returns the position in the frame of a direction in the room. The camera looks down, and the top
// of its frame is ahead.
Point project(double right, double down, double ahead) {
    double off_axis = hypot(right, ahead), angle = atan2(off_axis, down), middle = (SIDE - 1) / 2.0;
    if (angle > MAX_ANGLE) return UNSEEN;
    double scale = SIDE / 2.0 * angle / MAX_ANGLE / std::max(off_axis, 1e-12);
    return {middle + scale * right, middle - scale * ahead};
}

Point flat_source(double yaw, Point pixel) {
    double focal = FLAT.width / 2.0;
    double x = (pixel.x - (FLAT.width - 1) / 2.0) / focal, y = (pixel.y - (FLAT.height - 1) / 2.0) / focal;
    double down = cos(PITCH) * y - sin(PITCH), ahead = sin(PITCH) * y + cos(PITCH);
    return project(cos(yaw) * x + sin(yaw) * ahead, down, cos(yaw) * ahead - sin(yaw) * x);
}

// The panorama is a whole cylinder, with the horizon on its top edge.
Point panorama_source(Point pixel) {
    double focal = PANORAMA.width / (2 * M_PI), yaw = (pixel.x - (PANORAMA.width - 1) / 2.0) / focal;
    return project(sin(yaw), (pixel.y + 0.5) / focal, cos(yaw));
}

// Prints the job's time as JSON, and saves the first frame's views in the folder.
void time_job(const char* path, const std::string& folder) {
    read_frames(path, SIDE * SIDE * 3 / 2);
    std::vector<Tables> views;
    std::vector<ViewEncoder> encoders;
    for (int view = 0; view < QUAD; view++) {
        views.push_back(make_tables(FRAME, FLAT, [view](Point pixel) { return flat_source(view * M_PI / 2, pixel); }));
        encoders.emplace_back(FLAT);
    }
    views.push_back(make_tables(FRAME, PANORAMA, panorama_source));
    encoders.emplace_back(PANORAMA);
    auto job = [&](int frame) {
        // The panorama takes longest, so it starts first.
        for (int view = PICTURES - 1; view >= 0; view--) encoders[view].start(device_frames[frame], views[view]);
        for (int view = PICTURES - 1; view >= 0; view--) encoders[view].finish();
    };
    printf("{\"ceiling\": %.1f}\n", median_microseconds(job));
    job(0);
    for (int view = 0; view < PICTURES; view++) encoders[view].save(folder + "/" + NAMES[view] + ".jpg");
}

}  // namespace ceiling
