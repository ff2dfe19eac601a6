// Runs the reference workload with NVIDIA's own libraries, in their fastest set-up: NPP remaps each
// plane through precomputed tables, and nvJPEG encodes. Only this benchmark needs the CUDA toolkit.
//
//   npp_nvjpeg FRAMES.y4m FIRST_VIEW.jpg      prints JSON, and saves the view at yaw -36
//   npp_nvjpeg FRAMES.mjpeg                   prints JSON for frames that must be decoded first
//   npp_nvjpeg --ceiling FRAMES.y4m FOLDER    prints JSON for the ceiling job, and saves its views
#include <cuda_runtime.h>
#include <npp.h>
#include <nvjpeg.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call) \
    if (int code = (call); code != 0) fprintf(stderr, "%s gave %d\n", #call, code), exit(1)

constexpr int WIDTH = 3840, HEIGHT = 2160, FRAME_BYTES = WIDTH * HEIGHT * 3 / 2, FRAMES = 8;
constexpr int VIEW_WIDTH = 1920, VIEW_HEIGHT = 1080, VIEWS = 4, REPEATS = 300, THREADS = 8;
constexpr double YAWS[VIEWS] = {-36, -12, 12, 36};

using Clock = std::chrono::steady_clock;

struct Point {
    double x, y;
};
// NPP skips a pixel whose source lies outside the frame, so that pixel stays black.
constexpr Point UNSEEN = {-100, -100};

// One view's remap tables in device memory, indexed by [luma or chroma][axis].
struct Tables {
    NppiSize frame;
    float* at[2][2];
};

Tables tables[VIEWS];
unsigned char *host_frames[FRAMES], *device_frames[FRAMES];
nvjpegHandle_t nvjpeg;

// `source` gives the position in the frame that a position in the view shows.
template <class Source>
Tables make_tables(NppiSize frame, NppiSize view, Source source) {
    Tables made = {};
    made.frame = frame;
    for (int chroma = 0; chroma < 2; chroma++) {
        int step = 1 << chroma, width = view.width / step, height = view.height / step;
        double half = (step - 1) / 2.0;
        std::vector<float> at[2];
        for (int i = 0; i < width * height; i++) {
            Point from = source(Point{i % width * step + half, i / width * step + half});
            at[0].push_back((from.x - half) / step);
            at[1].push_back((from.y - half) / step);
        }
        for (int axis = 0; axis < 2; axis++) {
            CHECK(cudaMalloc(&made.at[chroma][axis], width * height * sizeof(float)));
            CHECK(cudaMemcpy(made.at[chroma][axis], at[axis].data(), width * height * sizeof(float), cudaMemcpyHostToDevice));
        }
    }
    return made;
}

Point reference_source(double yaw, Point pixel) {
    double x = (pixel.x - (VIEW_WIDTH - 1) / 2.0) / (VIEW_WIDTH / 2), y = (pixel.y - (VIEW_HEIGHT - 1) / 2.0) / (VIEW_WIDTH / 2);
    double right = cos(yaw) * x + sin(yaw), ahead = cos(yaw) - sin(yaw) * x, off_axis = hypot(right, y);
    double scale = WIDTH / M_PI * atan2(off_axis, ahead) / off_axis;
    return {(WIDTH - 1) / 2.0 + scale * right, (HEIGHT - 1) / 2.0 + scale * y};
}

// The CUDA stream, buffers and encoder of one view. Each view of a frame has its own, so that their
// work overlaps.
struct ViewEncoder {
    cudaStream_t stream;
    NppStreamContext npp = {};
    nvjpegEncoderState_t state;
    nvjpegEncoderParams_t params;
    nvjpegImage_t planes = {};
    unsigned char* jpeg;
    size_t length = 0;
    NppiSize size;

    ViewEncoder() : ViewEncoder(NppiSize{VIEW_WIDTH, VIEW_HEIGHT}) {}

    explicit ViewEncoder(NppiSize view) : size(view) {
        cudaDeviceProp device;
        CHECK(cudaGetDeviceProperties(&device, 0));
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        npp.hStream = stream;
        npp.nMultiProcessorCount = device.multiProcessorCount;
        npp.nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor;
        npp.nMaxThreadsPerBlock = device.maxThreadsPerBlock;
        npp.nSharedMemPerBlock = device.sharedMemPerBlock;
        npp.nCudaDevAttrComputeCapabilityMajor = device.major;
        npp.nCudaDevAttrComputeCapabilityMinor = device.minor;
        npp.nStreamFlags = cudaStreamNonBlocking;
        CHECK(nvjpegEncoderStateCreate(nvjpeg, &state, stream));
        CHECK(nvjpegEncoderParamsCreate(nvjpeg, &params, stream));
        CHECK(nvjpegEncoderParamsSetQuality(params, 85, stream));
        CHECK(nvjpegEncoderParamsSetOptimizedHuffman(params, 0, stream));
        CHECK(nvjpegEncoderParamsSetSamplingFactors(params, NVJPEG_CSS_420, stream));
        for (int plane = 0; plane < 3; plane++) {
            planes.pitch[plane] = size.width >> (plane > 0);
            CHECK(cudaMalloc(&planes.channel[plane], planes.pitch[plane] * size.height));
            CHECK(cudaMemsetAsync(planes.channel[plane], plane > 0 ? 128 : 0, planes.pitch[plane] * size.height, stream));
        }
        CHECK(cudaMallocHost(&jpeg, size.width * size.height * 3));
    }

    void start(const unsigned char* frame, const Tables& view) {
        for (int plane = 0; plane < 3; plane++) {
            int chroma = plane > 0, width = view.frame.width >> chroma, height = view.frame.height >> chroma;
            int pitch = planes.pitch[plane];
            CHECK(nppiRemap_8u_C1R_Ctx(frame, {width, height}, width, {0, 0, width, height}, view.at[chroma][0],
                                       pitch * sizeof(float), view.at[chroma][1], pitch * sizeof(float),
                                       planes.channel[plane], pitch, {pitch, size.height >> chroma}, NPPI_INTER_LINEAR, npp));
            frame += width * height;
        }
        CHECK(nvjpegEncodeYUV(nvjpeg, state, params, &planes, NVJPEG_CSS_420, size.width, size.height, stream));
    }

    void finish() {
        length = size.width * size.height * 3;
        CHECK(nvjpegEncodeRetrieveBitstream(nvjpeg, state, jpeg, &length, stream));
        CHECK(cudaStreamSynchronize(stream));
    }

    void save(const std::string& path) const {
        FILE* file = fopen(path.c_str(), "wb");
        CHECK(!file || fwrite(jpeg, length, 1, file) != 1 || fclose(file));
    }
};

template <class Work>
double median_microseconds(Work work, int repeats = REPEATS) {
    std::vector<double> times;
    for (int i = 0; i < repeats / 10 + repeats; i++) {
        auto start = Clock::now();
        work(i % FRAMES);
        if (i >= repeats / 10) times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    return times[repeats / 2];
}

void read_frames(const char* path, size_t bytes) {
    FILE* file = fopen(path, "rb");
    char line[256];
    CHECK(!file || !fgets(line, sizeof line, file));
    for (int i = 0; i < FRAMES; i++) {
        CHECK(cudaMallocHost(&host_frames[i], bytes));
        CHECK(cudaMalloc(&device_frames[i], bytes));
        CHECK(!fgets(line, sizeof line, file) || fread(host_frames[i], bytes, 1, file) != 1);
        CHECK(cudaMemcpy(device_frames[i], host_frames[i], bytes, cudaMemcpyHostToDevice));
    }
}

// Calls `work(thread, turn)` on `count` threads for one second, and returns the items done per
// second. `work` returns how many items it did.
template <class Work>
double per_second(int count, Work work) {
    std::atomic<long> done = 0;
    std::vector<std::thread> threads;
    auto start = Clock::now();
    for (int thread = 0; thread < count; thread++)
        threads.emplace_back([&, thread] {
            for (int turn = 0; Clock::now() - start < std::chrono::seconds(1); turn++) done += work(thread, turn);
        });
    for (std::thread& thread : threads) thread.join();
    return done / std::chrono::duration<double>(Clock::now() - start).count();
}

#include "npp_ceiling.cuh"
#include "nvjpeg_decode.cuh"

int main(int count, char** arguments) {
    bool is_ceiling = count == 4 && std::string(arguments[1]) == "--ceiling";
    CHECK(count != 2 && count != 3 && !is_ceiling);
    CHECK(nvjpegCreateSimple(&nvjpeg));
    if (is_ceiling) return ceiling::time_job(arguments[2], arguments[3]), 0;
    for (int view = 0; view < VIEWS; view++) {
        auto source = [view](Point pixel) { return reference_source(YAWS[view] * M_PI / 180, pixel); };
        tables[view] = make_tables(NppiSize{WIDTH, HEIGHT}, NppiSize{VIEW_WIDTH, VIEW_HEIGHT}, source);
    }
    if (count == 2) return time_mjpeg(arguments[1]), 0;
    read_frames(arguments[1], FRAME_BYTES);
    std::vector<ViewEncoder> encoders(THREADS);
    auto views = [&](int frame, int views) {
        for (int view = 0; view < views; view++) encoders[view].start(device_frames[frame], tables[view]);
        for (int view = 0; view < views; view++) encoders[view].finish();
    };
    double one = median_microseconds([&](int frame) { views(frame, 1); });
    double four = median_microseconds([&](int frame) { views(frame, VIEWS); });
    double from_host = median_microseconds([&](int frame) {
        CHECK(cudaMemcpyAsync(device_frames[frame], host_frames[frame], FRAME_BYTES, cudaMemcpyHostToDevice, encoders[0].stream));
        CHECK(cudaStreamSynchronize(encoders[0].stream));
        views(frame, VIEWS);
    });
    double rate = per_second(THREADS, [&](int thread, int turn) {
        encoders[thread].start(device_frames[turn / VIEWS % FRAMES], tables[turn % VIEWS]);
        encoders[thread].finish();
        return 1;
    });
    printf("{\"one_view\": %.1f, \"four_views\": %.1f, \"four_views_device\": %.1f, \"views_per_second\": %.0f}\n", one, four,
           from_host, rate);
    views(0, 1);
    encoders[0].save(arguments[2]);
}
