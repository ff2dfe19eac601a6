// The MJPEG part of npp_nvjpeg.cu. It times a camera's JPEG frames through each of nvJPEG's
// decoders, then through NPP and nvJPEG's encoder.
#pragma once

using File = std::vector<unsigned char>;

struct Setup {
    const char* name;
    nvjpegBackend_t backend;
    // The batch size. Zero selects nvJPEG's decoupled API, which decodes one picture in three
    // steps.
    int batch;
};

constexpr Setup SETUPS[] = {
    {"Huffman on the CPU", NVJPEG_BACKEND_HYBRID, 0},
    {"Huffman on the GPU", NVJPEG_BACKEND_GPU_HYBRID, 0},
    {"the JPEG hardware", NVJPEG_BACKEND_HARDWARE, 1},
    {"the JPEG hardware in batches", NVJPEG_BACKEND_HARDWARE, FRAMES},
};

struct Decoder {
    nvjpegHandle_t library;
    int batch;
    nvjpegJpegDecoder_t decoder;
    nvjpegJpegState_t state;
    nvjpegJpegStream_t parsed;
    nvjpegDecodeParams_t params;
    std::vector<nvjpegImage_t> frames;

    Decoder(nvjpegHandle_t library, Setup setup) : library(library), batch(setup.batch), frames(std::max(batch, 1)) {
        for (nvjpegImage_t& frame : frames) {
            CHECK(cudaMalloc(&frame.channel[0], FRAME_BYTES));
            frame.channel[1] = frame.channel[0] + WIDTH * HEIGHT;
            frame.channel[2] = frame.channel[1] + WIDTH * HEIGHT / 4;
            for (int plane = 0; plane < 3; plane++) frame.pitch[plane] = WIDTH >> (plane > 0);
        }
        if (batch) {
            CHECK(nvjpegJpegStateCreate(library, &state));
            CHECK(nvjpegDecodeBatchedInitialize(library, state, batch, 1, NVJPEG_OUTPUT_YUV));
            return;
        }
        nvjpegBufferPinned_t pinned;
        nvjpegBufferDevice_t device;
        CHECK(nvjpegDecoderCreate(library, setup.backend, &decoder));
        CHECK(nvjpegDecoderStateCreate(library, decoder, &state));
        CHECK(nvjpegBufferPinnedCreate(library, nullptr, &pinned));
        CHECK(nvjpegBufferDeviceCreate(library, nullptr, &device));
        CHECK(nvjpegStateAttachPinnedBuffer(state, pinned));
        CHECK(nvjpegStateAttachDeviceBuffer(state, device));
        CHECK(nvjpegJpegStreamCreate(library, &parsed));
        CHECK(nvjpegDecodeParamsCreate(library, &params));
        CHECK(nvjpegDecodeParamsSetOutputFormat(params, NVJPEG_OUTPUT_YUV));
    }

    // Decodes one batch of files, starting at number `turn`, and encodes a view of each. Returns
    // the number of files.
    int make_views(const std::vector<File>& files, int turn, ViewEncoder& encoder) {
        const unsigned char* data[FRAMES];
        size_t lengths[FRAMES];
        for (int i = 0; i < FRAMES; i++) data[i] = files[(turn + i) % FRAMES].data(), lengths[i] = files[(turn + i) % FRAMES].size();
        if (batch) {
            CHECK(nvjpegDecodeBatched(library, state, data, lengths, frames.data(), encoder.stream));
        } else {
            CHECK(nvjpegJpegStreamParse(library, data[0], lengths[0], 0, 0, parsed));
            CHECK(nvjpegDecodeJpegHost(library, decoder, state, params, parsed));
            CHECK(nvjpegDecodeJpegTransferToDevice(library, decoder, state, parsed, encoder.stream));
            CHECK(nvjpegDecodeJpegDevice(library, decoder, state, frames.data(), encoder.stream));
        }
        for (nvjpegImage_t& frame : frames) encoder.start(frame.channel[0], tables[0]), encoder.finish();
        return frames.size();
    }
};

// Splits a file of concatenated JPEGs, with nothing between them, into its frames.
std::vector<File> read_jpegs(const char* path) {
    std::ifstream stream(path, std::ios::binary);
    std::vector<File> files(1);
    for (char byte; stream.get(byte);) {
        File& file = files.back();
        file.push_back(byte);
        if (file.size() > 2 && file.end()[-2] == 0xff && file.back() == 0xd9) files.emplace_back();
    }
    files.pop_back();
    CHECK(files.size() != FRAMES);
    return files;
}

// Tries each decoder that this GPU has, with several thread counts, and prints the best results as
// JSON.
void time_mjpeg(const char* path) {
    std::vector<File> files = read_jpegs(path);
    std::vector<ViewEncoder> encoders(2 * THREADS);
    double min_time = INFINITY, best_rate = 0;
    std::string best;
    for (Setup setup : SETUPS) {
        nvjpegHandle_t library;
        if (nvjpegCreateEx(setup.backend, nullptr, nullptr, 0, &library)) continue;
        std::vector<Decoder> decoders;
        for (ViewEncoder& encoder : encoders) decoders.emplace_back(library, setup).make_views(files, 0, encoder);
        auto work = [&](int thread, int turn) { return decoders[thread].make_views(files, turn, encoders[thread]); };
        if (setup.batch <= 1) min_time = std::min(min_time, median_microseconds([&](int turn) { work(0, turn); }, 20));
        for (int threads : {THREADS / 2, THREADS, 2 * THREADS}) {
            double rate = per_second(threads, work);
            std::string name = std::string(setup.name) + ", " + std::to_string(threads) + " threads";
            fprintf(stderr, "nvJPEG with %s: %.0f frames a second\n", name.c_str(), rate);
            if (rate > best_rate) best_rate = rate, best = name;
        }
    }
    printf("{\"mjpeg_view\": %.1f, \"mjpeg_frames_per_second\": %.0f, \"mjpeg_setup\": \"%s\"}\n", min_time, best_rate, best.c_str());
}
