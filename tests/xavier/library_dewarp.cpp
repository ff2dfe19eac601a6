// The kernels of kernels/library/dewarp.cu, and the memory that each launch may touch.
#include "kernel_table.h"
// The kernels must come after the platform's declarations.
#include "library/dewarp.cu"

namespace {

template <bool WIDE>
bool prepare(dewarp::RasterParams& params, u32, Redirect redirect) {
    i64 bytes = 0;
    dewarp::with_format<WIDE>(params.type, [&](auto format) { bytes = sizeof(typename decltype(format)::Stored); });
    ViewParams& view = params.batch.views[0];
    redirect(view.output, bytes * view.size[0] * view.size[1] * params.channels);
    for (int index = 0; index <= view.depth; index++) {
        dewarp::RasterLevel& level = params.levels[index];
        i64 counts[3] = {level.size[0], level.size[1], params.channels}, before = 0, after = bytes;
        for (int axis = 0; axis < 3; axis++) (level.strides[axis] < 0 ? before : after) += std::abs(level.strides[axis]) * (counts[axis] - 1) * bytes;
        level.origin -= before;
        redirect(level.origin, before + after);
        if (level.origin) level.origin += before;
    }
    return false;
}

const Kernel KERNELS[] = {
    {"dewarp_raster", dewarp_raster, dewarp::BLOCK_THREADS, prepare<false>},
    {"dewarp_wide_raster", dewarp_wide_raster, dewarp::BLOCK_THREADS, prepare<true>},
    {"halve_raster", halve_raster, dewarp::BLOCK_THREADS, prepare<false>},
    {"halve_wide_raster", halve_wide_raster, dewarp::BLOCK_THREADS, prepare<true>},
};

}  // namespace
