// A stand-in for NVDEC's library, for tests. libavcodec does the decoding, and this file enforces NVDEC's rules around it:
// the order of the callbacks, the reuse of surfaces, and the limit on mappings. Its calls are traced and made to fail by
// the same variables as the simulated driver's.
extern "C" {
#include <libavcodec/avcodec.h>
}

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>
#include <memory>
#include <vector>

#include "system.h"

#define ADMIT \
    if (int code = xavier_sim_admit(__func__)) return code

extern "C" {
int xavier_sim_admit(const char* call);
int xavier_sim_map(unsigned long long* address, const unsigned char* bytes, size_t len, void* stream);
int xavier_sim_unmap(unsigned long long address);
}

namespace {

enum { OK = 0, INVALID_VALUE = 1, UNKNOWN = 999 };
enum { H264 = 4, HEVC = 8, CHROMA_420 = 1, END_OF_STREAM = 1, END_OF_PICTURE = 8, PREFER_VIDEO_ENGINE = 4, DECODED = 2, CONCEALED = 9 };
// The real parser holds pictures back even when it is asked not to, unless the stream promises that none is reordered.
constexpr size_t HELD_PICTURES = 2;
constexpr int MIN_SURFACES = 8, MIN_SIDE = 48, MAX_SIDE = 4096;

// The structures are those of NVIDIA's headers, with the fields that are not used here kept as padding.
struct Capabilities {
    unsigned codec, chroma_format, bit_depth_minus_8, reserved[3];
    unsigned char is_supported, engines;
    unsigned short output_formats;
    unsigned max_width, max_height, max_macroblocks;
    unsigned short min_width, min_height;
};

struct Format {
    unsigned codec, frame_rate[2];
    unsigned char is_progressive, bit_depth_minus_8, chroma_bit_depth_minus_8, min_surfaces;
    unsigned coded_width, coded_height;
    int left, top, right, bottom;
    unsigned chroma_format, rest[5];
};

struct DecoderSettings {
    unsigned long width, height, surfaces;
    unsigned codec, chroma_format;
    unsigned long flags, bit_depth_minus_8, is_intra_only, max_width, max_height, reserved;
    short display_area[4];
    unsigned output_format, deinterlacing;
    unsigned long output_width, output_height, output_surfaces;
    void* lock;
    short output_area[4];
    unsigned long reserved_end[5];
};

struct MapSettings {
    int is_progressive, unused[13];
    void* stream;
    unsigned long long reserved[25];
};

// A picture, which has pixels once libavcodec has given them.
struct Picture {
    int surface;
    Format format;
    std::shared_ptr<AVFrame> frame;
};

struct PictureParameters {
    int size[2], surface, is_field, is_bottom_field, is_second_field;
    std::shared_ptr<Picture> picture;
};

struct ParserSettings {
    unsigned codec, max_surfaces, clock_rate, error_threshold, display_delay, reserved[5];
    void* user_data;
    int (*on_sequence)(void*, Format*);
    int (*on_decode)(void*, PictureParameters*);
    int (*on_display)(void*, int*);
    void* reserved_end[8];
};

struct Packet {
    unsigned long flags, len;
    const unsigned char* data;
    long long timestamp;
};

struct Parser {
    ParserSettings settings;
    AVCodecContext* codec;
    Format format{};
    int surfaces = 0;
    long long parsed = 0;
    // The pictures that libavcodec has not given yet, by their numbers, and those that wait to be displayed.
    std::vector<std::pair<long long, std::shared_ptr<Picture>>> decoding;
    std::deque<std::shared_ptr<Picture>> waiting;
};

struct Decoder {
    DecoderSettings settings;
    std::vector<std::shared_ptr<Picture>> surfaces;
    std::vector<unsigned long long> mapped;
};

int complain(const char* why) {
    fprintf(stderr, "simulated Xavier: NVDEC: %s\n", why);
    return INVALID_VALUE;
}

template <class Array>
bool is_zero(const Array& array) {
    return std::all_of(std::begin(array), std::end(array), [](auto value) { return !value; });
}

void collect_frames(Parser* parser) {
    while (true) {
        std::shared_ptr<AVFrame> frame(av_frame_alloc(), [](AVFrame* it) { av_frame_free(&it); });
        if (avcodec_receive_frame(parser->codec, frame.get()) < 0) return;
        auto& decoding = parser->decoding;
        auto found = std::find_if(decoding.begin(), decoding.end(), [&](auto& it) { return it.first == frame->pts; });
        if (found == decoding.end()) continue;
        found->second->frame = frame;
        parser->waiting.push_back(found->second);
        decoding.erase(found);
    }
}

// Returns false if the callback fails.
bool display(Parser* parser, size_t held) {
    for (; parser->waiting.size() > held; parser->waiting.pop_front()) {
        int info[6] = {parser->waiting.front()->surface, 1};
        if (!parser->settings.on_display(parser->settings.user_data, info)) return false;
    }
    return true;
}

Format format_of(const Parser* parser, const Picture& picture) {
    const AVCodecContext* codec = parser->codec;
    Format format = parser->format;
    // The crop is known only from a frame. A reordered stream's pictures are simply put at the top left.
    if (!parser->surfaces && picture.frame) format.left = picture.frame->crop_left, format.top = picture.frame->crop_top;
    format.codec = parser->settings.codec, format.is_progressive = 1, format.min_surfaces = MIN_SURFACES;
    format.bit_depth_minus_8 = format.chroma_bit_depth_minus_8 = codec->pix_fmt == AV_PIX_FMT_YUV420P10 ? 2 : 0;
    format.coded_width = codec->coded_width, format.coded_height = codec->coded_height, format.chroma_format = CHROMA_420;
    format.right = format.left + codec->width, format.bottom = format.top + codec->height;
    return format;
}

// Takes the lowest surface that holds no picture that is still to be displayed, so that reuse comes as early as it may.
int free_surface(const Parser* parser) {
    std::vector<bool> is_used(parser->surfaces);
    for (auto& [number, picture] : parser->decoding)
        if (picture->surface >= 0) is_used[picture->surface] = true;
    for (auto& picture : parser->waiting)
        if (picture->surface >= 0) is_used[picture->surface] = true;
    return std::find(is_used.begin(), is_used.end(), false) - is_used.begin();
}

}  // namespace

#ifdef _WIN32
#include "nvcuvid_layout.h"
#endif

EXPORT cuvidGetDecoderCaps(Capabilities* caps) {
    ADMIT;
    if (!is_zero(caps->reserved)) return complain("a reserved field is set");
    if (caps->chroma_format != CHROMA_420 || caps->bit_depth_minus_8 > (caps->codec == HEVC ? 2 : 0)) return OK;
    caps->is_supported = 1, caps->engines = 3, caps->output_formats = 3;
    caps->min_width = caps->min_height = MIN_SIDE;
    caps->max_width = caps->max_height = MAX_SIDE, caps->max_macroblocks = 65536;
    return OK;
}

EXPORT cuvidCreateVideoParser(Parser** parser, const ParserSettings* settings) {
    ADMIT;
    if (!is_zero(settings->reserved) || !is_zero(settings->reserved_end) || (settings->codec != H264 && settings->codec != HEVC))
        return complain("the parser's settings are wrong");
    av_log_set_level(AV_LOG_QUIET);
    AVCodecContext* codec = avcodec_alloc_context3(avcodec_find_decoder(settings->codec == H264 ? AV_CODEC_ID_H264 : AV_CODEC_ID_HEVC));
    // NVDEC gives every picture, whole or not.
    codec->flags |= AV_CODEC_FLAG_OUTPUT_CORRUPT, codec->flags2 |= AV_CODEC_FLAG2_SHOW_ALL;
    codec->apply_cropping = 0, codec->thread_count = 1;
    if (avcodec_open2(codec, nullptr, nullptr) < 0) return UNKNOWN;
    *parser = new Parser{*settings, codec};
    return OK;
}

EXPORT cuvidParseVideoData(Parser* parser, const Packet* packet) {
    ADMIT;
    if (packet->flags == END_OF_STREAM) {
        avcodec_send_packet(parser->codec, nullptr);
        collect_frames(parser);
        avcodec_flush_buffers(parser->codec);
        parser->decoding.clear();
        return display(parser, 0) ? OK : UNKNOWN;
    }
    if (packet->flags != END_OF_PICTURE || !packet->len) return complain("a packet is not marked as one whole picture");
    auto picture = std::make_shared<Picture>(Picture{-1, {}, {}});
    AVPacket* copy = av_packet_alloc();
    av_new_packet(copy, packet->len);
    memcpy(copy->data, packet->data, packet->len);
    copy->pts = parser->parsed++;
    int sent = avcodec_send_packet(parser->codec, copy);
    av_packet_free(&copy);
    // A picture that cannot be parsed is skipped without a word.
    if (sent < 0) return OK;
    parser->decoding.emplace_back(parser->parsed - 1, picture);
    collect_frames(parser);

    picture->format = format_of(parser, *picture);
    if (memcmp(&picture->format, &parser->format, sizeof(Format))) {
        parser->format = picture->format;
        int answer = parser->settings.on_sequence(parser->settings.user_data, &parser->format);
        if (!answer) return UNKNOWN;
        parser->surfaces = answer > 1 ? answer : parser->settings.max_surfaces;
        if (parser->surfaces < MIN_SURFACES) return complain("the sequence needs more surfaces");
    }
    picture->surface = free_surface(parser);
    if (picture->surface == parser->surfaces) return complain("no surface is free");
    PictureParameters parameters{{}, picture->surface, 0, 0, 0, picture};
    if (!parser->settings.on_decode(parser->settings.user_data, &parameters)) return UNKNOWN;
    return display(parser, std::max<size_t>(HELD_PICTURES, parser->settings.display_delay)) ? OK : UNKNOWN;
}

EXPORT cuvidDestroyVideoParser(Parser* parser) {
    avcodec_free_context(&parser->codec);
    delete parser;
    return xavier_sim_admit(__func__);
}

EXPORT cuvidCreateDecoder(Decoder** decoder, const DecoderSettings* settings) {
    ADMIT;
    const short* area = settings->display_area;
    bool is_unscaled = settings->output_width == (unsigned long)(area[2] - area[0]) && settings->output_height == (unsigned long)(area[3] - area[1]);
    bool is_whole = !area[0] && !area[1] && settings->output_width == settings->width && settings->output_height == settings->height;
    if (!is_unscaled || !is_whole || settings->output_format || settings->deinterlacing || settings->is_intra_only)
        return complain("only the whole coded picture in NV12 is simulated");
    if (settings->flags > PREFER_VIDEO_ENGINE || settings->lock || settings->chroma_format != CHROMA_420 || settings->reserved ||
        !is_zero(settings->reserved_end) || !settings->output_surfaces || settings->surfaces > 32)
        return complain("the decoder's settings are wrong");
    *decoder = new Decoder{*settings, std::vector<std::shared_ptr<Picture>>(settings->surfaces), {}};
    return OK;
}

EXPORT cuvidDecodePicture(Decoder* decoder, const PictureParameters* parameters) {
    ADMIT;
    const Format& format = parameters->picture->format;
    const DecoderSettings& settings = decoder->settings;
    if (format.coded_width != settings.width || format.coded_height != settings.height || format.codec != settings.codec ||
        format.bit_depth_minus_8 != settings.bit_depth_minus_8 || (size_t)parameters->surface >= decoder->surfaces.size())
        return complain("a picture does not suit its decoder");
    decoder->surfaces[parameters->surface] = parameters->picture;
    return OK;
}

static const Picture* picture_in(const Decoder* decoder, int surface) {
    const Picture* picture = (size_t)surface < decoder->surfaces.size() ? decoder->surfaces[surface].get() : nullptr;
    return picture && picture->frame ? picture : nullptr;
}

EXPORT cuvidGetDecodeStatus(const Decoder* decoder, int surface, unsigned* status) {
    ADMIT;
    const Picture* picture = picture_in(decoder, surface);
    if (!picture) return complain("the status of an empty surface is asked for");
    *status = picture->frame->decode_error_flags ? CONCEALED : DECODED;
    return OK;
}

EXPORT cuvidMapVideoFrame64(Decoder* decoder, int surface, unsigned long long* address, unsigned* pitch, const MapSettings* settings) {
    ADMIT;
    const Picture* picture = picture_in(decoder, surface);
    if (!picture || decoder->mapped.size() == decoder->settings.output_surfaces) return complain("a surface cannot be mapped");
    if (!settings->stream || !is_zero(settings->unused) || !is_zero(settings->reserved)) return complain("the mapping's settings are wrong");
    const AVFrame& frame = *picture->frame;
    const Format& format = picture->format;
    *pitch = (format.coded_width + 511) / 512 * 512;
    std::vector<unsigned char> bytes(*pitch * format.coded_height * 3 / 2, 0xcd);
    for (int plane = 0; plane < 3; plane++) {
        int shift = plane > 0, step = 1 + shift;
        unsigned char* first = &bytes[(shift * format.coded_height + (format.top >> shift)) * *pitch + format.left + (plane == 2)];
        for (int y = 0; y < (format.bottom - format.top) >> shift; y++) {
            const unsigned char* row = frame.data[plane] + (y + (frame.crop_top >> shift)) * frame.linesize[plane];
            for (int x = 0, from = frame.crop_left >> shift; x < (format.right - format.left) >> shift; x++, from++)
                first[y * *pitch + x * step] = format.bit_depth_minus_8 ? ((const unsigned short*)row)[from] >> 2 : row[from];
        }
    }
    if (int code = xavier_sim_map(address, bytes.data(), bytes.size(), settings->stream)) return code;
    decoder->mapped.push_back(*address);
    return OK;
}

EXPORT cuvidUnmapVideoFrame64(Decoder* decoder, unsigned long long address) {
    auto found = std::find(decoder->mapped.begin(), decoder->mapped.end(), address);
    if (found == decoder->mapped.end()) return complain("an address is unmapped that is not mapped");
    decoder->mapped.erase(found);
    xavier_sim_unmap(address);
    return xavier_sim_admit(__func__);
}

EXPORT cuvidDestroyDecoder(Decoder* decoder) {
    if (!decoder->mapped.empty()) return complain("a decoder is destroyed with a surface mapped");
    delete decoder;
    return xavier_sim_admit(__func__);
}
