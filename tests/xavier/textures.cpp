// Simulates the texture unit: bilinear sampling of pitched 8-bit planes, with 8-bit weights and the edge repeated.
#include <algorithm>
#include <set>

#include "simulator.h"

namespace {

// These mirror the first fields of CUDA_RESOURCE_DESC (for a pitched resource) and of CUDA_TEXTURE_DESC.
struct Resource {
    int type;
    u64 address;
    int format;
    u32 channels;
    size_t width, height, pitch;
};

struct Sampling {
    int address_mode[3], filter;
    u32 flags;
};

struct Texture {
    Resource resource;
    const u8* samples;
};

std::set<Texture*> textures;

}  // namespace

EXPORT cuTexObjectCreate(Texture** texture, const Resource* from, const Sampling* sampling, const void*) {
    ENTER;
    constexpr int PITCH_2D = 3, UNSIGNED_8 = 1, CLAMP = 1, LINEAR = 1;
    if (from->type != PITCH_2D || from->format != UNSIGNED_8 || sampling->address_mode[0] != CLAMP ||
        sampling->address_mode[1] != CLAMP || sampling->filter != LINEAR || sampling->flags)
        return complain(INVALID_VALUE, "this kind of texture is not simulated");
    if (from->address % 512 || from->pitch % 32 || from->channels == 3 || from->channels - 1 > 3 ||
        from->width * from->channels > from->pitch || from->width - 1 >= 131072 || from->height - 1 >= 65000)
        return complain(INVALID_VALUE, "the texture unit cannot take this address, pitch or size");
    // NVIDIA does not say whether a Tegra allows this, so the simulator assumes that it does not.
    if (is_closed_to_the_driver(from->address)) return complain(INVALID_VALUE, "a texture over memory that is attached to the host");
    textures.insert(*texture = new Texture{*from, nullptr});
    return OK;
}

EXPORT cuTexObjectDestroy(Texture* texture) {
    ENTER;
    if (!textures.erase(texture)) return complain(INVALID_VALUE, "no such texture");
    delete texture;
    return OK;
}

bool bind_texture(u64 handle, const Stream* stream) {
    Texture* texture = (Texture*)handle;
    if (!textures.count(texture)) return poison(ILLEGAL_ADDRESS, "a kernel was given a dead texture"), false;
    texture->samples = gpu_view(texture->resource.address, texture->resource.pitch * texture->resource.height, stream);
    return texture->samples;
}

Texel sample_texture(u64 handle, float x, float y) {
    static const int error = has_fault("wrong-picture") ? 3 : 0;
    const auto& [plane, samples] = *(const Texture*)handle;
    auto split = [](float at, size_t size, size_t (&index)[2]) {
        long fixed = (long)(std::fmin(std::fmax(at, 0.5f), size - 0.5f) * 256.0 - 127.5);
        index[0] = fixed >> 8;
        index[1] = std::min(index[0] + 1, size - 1);
        return (int)(fixed & 255);
    };
    size_t columns[2], rows[2];
    int right = split(x + error, plane.width, columns), down = split(y, plane.height, rows);
    Texel texel = {};
    for (u32 channel = 0; channel < plane.channels; channel++) {
        auto along = [&, &plane = plane, samples = samples](size_t row) {
            const u8* line = samples + row * plane.pitch + channel;
            return line[columns[0] * plane.channels] * (256 - right) + line[columns[1] * plane.channels] * right;
        };
        texel.channel[channel] = (along(rows[0]) * (256 - down) + along(rows[1]) * down) / (255.0f * 65536);
    }
    return texel;
}
