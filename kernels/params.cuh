// The arguments of the warping kernels. `src/backend/gpu/params.rs` mirrors them, and a test compares their size.
#pragma once
#include "platform.cuh"

// A view is cut into tiles of 16x16 pixels. A block of threads renders one run of consecutive tiles, with one thread
// for each 8x8 block of 4:2:0 samples.
constexpr int TILE = 16;
constexpr int RUN_TILES = 16;
// A view that is filtered heavily, but has too few runs to fill the GPU, is sampled in runs of this length instead.
constexpr int SHORT_RUN_TILES = 4;
constexpr int THREADS = 6 * RUN_TILES;
// A launch with few runs has a second team of THREADS threads in each block, which shares the sampling.
constexpr int MAX_THREADS = 2 * THREADS;
constexpr int BATCH_VIEWS = 8;

// The number of levels in a frame's pyramid. Level 0 is the frame, and each further level has half the last one's size.
constexpr int LEVELS = 8;

// Describes where the samples of one colour component lie.
struct PlaneParams {
    u8* samples;
    // The distances in bytes between rows, and between the samples of a row.
    u32 stride;
    u32 step;
    int size[2];
};

// Describes one of the frame's three colour components.
struct ComponentParams {
    PlaneParams plane;
    // The texture of level 0, and the component's channel in it.
    u64 texture;
    u32 channel;
    // Where each further level starts in `SourceParams::atlas`, as x and y.
    u16 origins[LEVELS][2];
    // A position in the frame, times `scale` plus `shift`, is the position in the texture of level 0.
    float scale[2];
    float shift[2];
    // A filtered value, times `gain` plus `offset`, is the sample that is kept. Both run from 0 to 1.
    float gain, offset;
    u32 black;
};

enum Conversion : u32 { CONVERT_NOTHING, CONVERT_MATRIX, CONVERT_LEVELS };

// The steps that may follow the sampling. Most launches have none, and so pay for one test and not for two.
enum Finish : u32 { FINISH_CONVERSION = 1, FINISH_LABELS = 2 };

// Says how a view's samples are converted once they have been taken; see convert.cuh.
struct ColourParams {
    u32 conversion;
    // The affine transform from samples of 0 to 255 to values of 0 to 1. With levels, its result is RGB.
    float matrix[3][4];
    // With levels, this transform leads from RGB to the output. It has 16 fractional bits.
    int from_rgb[3][4];
    u32 levels[64];
    // The `Finish` bits of the steps that some view of the launch needs.
    u32 finish;
};

struct SourceParams {
    ComponentParams components[3];
    // One texture holds all levels but the first, because the lanes of a fetch cannot each choose a texture cheaply.
    u64 atlas;
    ColourParams colour;
};

enum LensKind : u32 {
    // The lens's `terms` are k1 to k4.
    LENS_KANNALA_BRANDT,
    // This covers every model that projects through one or two spheres. Its `terms` are xi, alpha and beta, and then
    // OpenCV's twelve distortion coefficients.
    LENS_SPHERES,
    LENS_OCAM,
    LENS_EQUIRECT,
};

constexpr int MAX_OCAM_TERMS = 24;

struct LensParams {
    u32 kind;
    float terms[MAX_OCAM_TERMS];
    float focal[2];
    float skew[2];
    float centre[2];
    // Up to this angle from its axis, a lens has a share in the picture.
    float max_angle;
    // The radius of the image circle in pixels. It is infinite if the lens has none.
    float circle;
    // Up to this angle from the axis, one lens alone makes the picture. Beyond it, two lenses are blended.
    float sole_angle;
    // In a dual fisheye, the front lens's share grows by this much for each radian inside `max_angle`.
    float fade;
    u32 has_back;
    float back_centre[2];
    // Rotates a ray from the front lens's axes into the rear one's.
    float back_rotation[3][3];
    // The size of the rear lens's image relative to the front one's, and the factor by which its samples are brightened.
    float back_scale, back_gain;
    // This is 1 if the frame's right edge joins its left, as in an equirectangular panorama.
    u32 wraps;
};

enum Shape : u32 { SHAPE_FLAT, SHAPE_CYLINDER, SHAPE_SPHERE, SHAPE_STEREOGRAPHIC, SHAPE_EQUIDISTANT };

// How `warp_yuv420` writes a view. In the last form each tile has its six 8x8 blocks, as they lie in shared memory.
enum Form : u32 { FORM_PLANES, FORM_NV12, FORM_BLOCKS };

struct ViewParams {
    u8* output;
    // If this is not null, it holds an x, y position for each pixel, which replaces the geometry. NaN gives black.
    const float* coordinates;
    // If this is not null, `warp_jpeg` takes the view from here, in FORM_BLOCKS.
    const u8* sampled;
    // The size of `output` in bytes.
    u32 capacity;
    // The number of the first run after this view's. Runs are numbered through the whole batch.
    u32 end_run;
    int size[2];
    float rotation[3][3];
    float inverse_focal[2];
    float centre[2];
    // No ray of a tile is further than this angle from that of its nearest node.
    float node_reach;
    u32 shape;
    u32 bicubic;
    u32 antialias;
    u32 form;
    // The deepest level of the pyramid that the view may read.
    int depth;
    // This is 1 if the view's runs have SHORT_RUN_TILES tiles. A JPEG's never do.
    u32 has_short_runs;
};

// A label covers whole tiles in its view's top left corner. A view without one has a size of 0.
struct LabelParams {
    // One byte for each pixel, row by row, from 0 for black to 255 for white.
    const u8* ink;
    u16 size[2];
    // A pixel's luma, or its red, green and blue, is `black` + ink * `gain` / 256.
    u16 black, gain;
};

struct alignas(16) JpegTables {
    // The Huffman codes for luma and for chroma. AC codes are at 16 * size + run, and DC codes at DC_CODES + size. From
    // the top, an entry holds the code, room for the value's bits, and five bits of total length.
    u32 codes[2][192];
    // The factors that scale and quantise each DCT coefficient, for luma and for chroma, in zigzag order.
    float multipliers[2][64];
};
constexpr int DC_CODES = 176;

struct JpegParams {
    const JpegTables* tables;
    // Holds one word for each run; see lookback.cuh.
    u64* progress;
    // Receives the length in bytes of each view's scan, even if that exceeds the view's capacity.
    u32* lengths;
    u32 epoch;
    u32 padding;
};

// Hands out a launch's runs in their order. Exactly `runs` tickets are drawn, which leaves the counter at 0 again.
struct Tickets {
    u32* counter;
    u32 runs;
    // The number of the run that goes with ticket 0. The earlier ones go to the blocks by their indices.
    u32 first;
};

DEVICE u32 draw_ticket(const Tickets& tickets) { return atomic_cycle(tickets.counter, tickets.runs - 1); }

// The argument of one launch: views of one frame that share a lens and an encoding.
struct BatchParams {
    SourceParams source;
    LensParams lens;
    JpegParams jpeg;
    Tickets tickets;
    ViewParams views[BATCH_VIEWS];
    LabelParams labels[BATCH_VIEWS];
};

// The frame is divided into square cells, 2^CELL_BITS pixels a side. The pyramid is built only in those that a view reads.
constexpr int CELL_BITS = 6;

DEVICE int cells_along(int pixels) { return ((pixels - 1) >> CELL_BITS) + 1; }
