// Simulates modules and launches. A module is checked as the real driver checks it, but what runs is the kernels'
// source, compiled for the host.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "kernel_table.h"
// The kernels must come after the platform's declarations.
#include "arrays.cu"
#include "decode_blocks.cu"
#include "find_blocks.cu"
#include "h264/background.cu"
#include "h264/deblock.cu"
#include "h264/interpolate.cu"
#include "h264/mode_decision.cu"
#include "h264/motion_search.cu"
#include "h264/nal_unit.cu"
#include "h264/slice_data.cu"
#include "jpeg_encode.cu"
#include "mask.cu"
#include "pyramid.cu"
#include "raw.cu"
#include "stats.cu"

namespace {

constexpr char ELF_MAGIC[] = "\177ELF";

// This is Elf64_Ehdr, for which Windows has no header.
struct ElfHeader {
    u8 e_ident[16];
    u32 type_and_machine, e_version;
    u64 e_entry, e_phoff, e_shoff;
    u32 e_flags, sizes[3];
};

struct Module {
    std::string bytes;
};

// The buffer that the JIT options name for error messages.
struct ErrorLog {
    char* buffer = nullptr;
    size_t size = 0;

    ErrorLog(unsigned count, const int* options, void** values) {
        constexpr int ERROR_LOG = 5, ERROR_LOG_BYTES = 6;
        if (count == 2 && options[0] == ERROR_LOG && options[1] == ERROR_LOG_BYTES) buffer = (char*)values[0], size = (size_t)values[1];
    }

    void write(const std::string& text) const {
        if (buffer) snprintf(buffer, size, "%s", text.c_str());
    }
};

struct Linker {
    ErrorLog log;
    std::string ptx, cubin;
};

int load_cubin(const ElfHeader* elf, std::string& bytes) {
    // A cubin's ELF version is that of its toolkit, or 0 if it comes from `cuLinkComplete`. Its lowest flags are its SM.
    if ((int)elf->e_version / 10 > DRIVER_VERSION / 1000 || (elf->e_version && has_fault("refuse-cubins"))) return INVALID_IMAGE;
    if ((int)(elf->e_flags & 0xff) != compute_capability()) return NO_BINARY_FOR_GPU;
    bytes.assign((const char*)elf, elf->e_shoff);
    return OK;
}

int load_ptx(const char* text, std::string& bytes, std::string& log) {
    int major, minor, target;
    const char* start = strstr(text, ".version");
    if (!start || sscanf(start, ".version %d.%d .target sm_%d", &major, &minor, &target) != 3) return INVALID_IMAGE;
    if (has_fault("no-jit")) return NO_JIT;
    if (10 * major + minor > (DRIVER_VERSION < 11000 ? 65 : 74)) {
        log = "Unsupported .version";
        return DRIVER_VERSION < 11000 ? INVALID_PTX : UNSUPPORTED_PTX;
    }
    if (target > compute_capability()) {
        log = "SM version specified by .target is higher than default SM version assumed";
        return INVALID_PTX;
    }
    if (setting("JIT_SECONDS")) sleep(atoi(setting("JIT_SECONDS")));
    bytes = text;
    return OK;
}

void resolve(PlaneParams& plane, Redirect redirect) {
    redirect(plane.samples, (size_t)plane.stride * (plane.size[1] - 1) + plane.step * (plane.size[0] - 1) + 1);
}

void resolve(SourceParams& source, Redirect redirect) {
    for (ComponentParams& part : source.components) {
        resolve(part.plane, redirect);
        if (part.texture) bind_texture(part.texture, redirect.stream);
    }
    if (source.atlas) bind_texture(source.atlas, redirect.stream);
}

void resolve(ViewParams& view, Redirect redirect) {
    redirect(view.output, view.capacity);
    redirect(view.sampled, (size_t)tiles_across(view) * ((view.size[1] + TILE - 1) / TILE) * THREADS * sizeof(u32));
    redirect(view.coordinates, 2 * sizeof(float) * view.size[0] * view.size[1]);
}

void resolve(BatchParams& batch, u32, Redirect redirect) {
    resolve(batch.source, redirect);
    for (ViewParams& view : batch.views) resolve(view, redirect);
    for (LabelParams& label : batch.labels) redirect(label.ink, (size_t)label.size[0] * label.size[1]);
    redirect(batch.jpeg.tables, sizeof(JpegTables));
    redirect(batch.tickets.counter, sizeof(u32));
    redirect(batch.jpeg.progress, batch.tickets.runs * sizeof(u64));
    redirect(batch.jpeg.lengths, sizeof(u32));
}

void resolve(ArrayLaunch& launch, u32 blocks, Redirect redirect) {
    constexpr size_t ELEMENT_BYTES[] = {1, 4, 8, 4}, SUM_BYTES[] = {8, 8, 8, 4};
    redirect(launch.input, launch.length * ELEMENT_BYTES[launch.type]);
    redirect(launch.output, launch.bins ? launch.bins * sizeof(u64) : launch.length * SUM_BYTES[launch.type]);
    redirect(launch.partials, blocks * sizeof(Partial));
    redirect(launch.fault, sizeof(u64));
    redirect(launch.edges, launch.bins * sizeof(i64));
}

void resolve(PyramidParams& launch, u32, Redirect redirect) {
    for (int component = 0; component < 3; component++) resolve(launch.from[component], redirect), resolve(launch.to[component], redirect);
    redirect(launch.wanted, sizeof(u32) * cells_along(launch.frame_size[0]) * cells_along(launch.frame_size[1]));
}

void resolve(MaskParams& launch, u32, Redirect redirect) {
    redirect(launch.frame, launch.frame_bytes);
    redirect(launch.spans, launch.count * sizeof(ByteSpan));
}

void resolve(StatsParams& launch, u32, Redirect redirect) {
    resolve(launch.source, redirect);
    resolve(launch.view, redirect);
    redirect(launch.reference, launch.cells * sizeof(u32));
    redirect(launch.counts, 512 * sizeof(u32));
}

void resolve(FinishLaunch& launch, u32, Redirect redirect) {
    redirect(launch.partials, launch.count * sizeof(Partial));
    redirect(launch.result, sizeof(Partial));
}

void resolve(decode::Params& launch, u32, Redirect redirect) {
    constexpr size_t OVERRUN = 63 * 27 / 8 + 16;
    size_t groups = (launch.slice_count + decode::GROUP - 1) / decode::GROUP;
    redirect(launch.tables, sizeof(decode::Tables));
    redirect(launch.words, launch.bytes + OVERRUN);
    redirect(launch.slices, launch.slice_count * sizeof(decode::Slice));
    redirect(launch.chain, (1 + decode::LINKS * groups) * sizeof(u64));
    redirect(launch.starts, launch.mcus[0] * launch.mcus[1] * launch.mcu_blocks * sizeof(decode::BlockStart));
    redirect(launch.fault, sizeof(u32));
    for (decode::Plane& plane : launch.planes) redirect(plane.samples, (size_t)plane.stride * plane.size[1]);
}

void resolve(h264::Batch& batch, u32, Redirect redirect) {
    redirect(batch.ticket, sizeof(u32));
    for (h264::Picture& picture : batch.pictures) {
        redirect(picture.source, (size_t)picture.size[0] * picture.size[1] * 3 / 2);
        redirect(picture.memory, picture.memory_bytes);
        redirect(picture.report, sizeof(h264::Report) + picture.capacity);
    }
}

// The start of the argument of a formula's kernel.
struct FormulaLaunch {
    u8* output;
    const u8* pixels;
    u32 width, stride, blocks_per_row;
};

void resolve(FormulaLaunch& launch, u32 blocks, Redirect redirect) {
    size_t rows = blocks / launch.blocks_per_row;
    redirect(launch.output, rows * launch.stride);
    redirect(launch.pixels, rows * launch.width * 3);
}

// PTX cannot run here, so every formula gives 0 for every pixel.
void zero_formula(FormulaLaunch launch) {
    if (thread_index() == 0 && block_index() % launch.blocks_per_row == 0)
        memset(launch.output + (size_t)(block_index() / launch.blocks_per_row) * launch.stride, 0, launch.stride);
}

// A JPEG launch that draws no tickets is the only one that may rely on the order of its blocks.
bool needs_order(const BatchParams& batch) { return batch.jpeg.progress && !batch.tickets.counter; }

template <class Argument>
bool needs_order(const Argument&) {
    return false;
}

// Each type of argument needs its `resolve`.
struct ServiceKernel : Kernel {
    template <class Argument>
    ServiceKernel(const char* name, void (*run)(Argument), u32 max_threads = THREADS)
        : Kernel(name, run, max_threads, [](Argument& argument, u32 blocks, Redirect redirect) {
              resolve(argument, blocks, redirect);
              return needs_order(argument);
          }) {}
};

const ServiceKernel KERNELS[] = {
    {"warp_jpeg", warp_jpeg, MAX_THREADS},
    {"encode_planes", encode_planes},
    {"warp_yuv420", warp_yuv420, MAX_THREADS},
    {"warp_rgb", warp_rgb},
    {"map_coordinates", map_coordinates},
    {"project_rays", project_rays},
    {"pyramid_plan", pyramid_plan},
    {"pyramid_halve", pyramid_halve},
    {"pyramid_copy", pyramid_copy},
    {"fill_masks", fill_masks, 32 * mask::WARPS},
    {"find_blocks", find_blocks, decode::GROUP},
    {"decode_blocks", decode_blocks, decode::BLOCKS_IN_GROUP},
    {"h264_deblock", h264_deblock, 32 * h264::WARPS},
    {"h264_interpolate", h264_interpolate, 32 * h264::WARPS},
    {"h264_background", h264_background, 32 * h264::WARPS},
    {"h264_search", h264_search, 32 * h264::WARPS},
    {"h264_decide", h264_decide, 32},
    {"h264_find_skips", h264_find_skips, 32},
    {"h264_write_runs", h264_write_runs, 32},
    {"h264_join_runs", h264_join_runs, 32},
    {"h264_escape", h264_escape, 32},
    {"view_stats", view_stats, stats::BLOCK},
    {"array_sum", array_sum},
    {"array_extreme", array_extreme},
    {"array_finish", array_finish},
    {"array_scan", array_scan},
    {"array_histogram", array_histogram},
    {"paint", zero_formula, 1024},
};

}  // namespace

EXPORT cuLinkCreate_v2(unsigned count, const int* options, void** values, Linker** linker) {
    ENTER;
    *linker = new Linker{ErrorLog(count, options, values), {}, {}};
    return OK;
}

EXPORT cuLinkAddData_v2(Linker* linker, int type, const char* data, size_t size, const char*, unsigned, const int*, void**) {
    ENTER;
    constexpr int PTX = 1;
    if (type != PTX || !size || data[size - 1]) return complain(INVALID_VALUE, "the linker takes only PTX that ends with a zero");
    // Other threads go on using the driver while this one compiles.
    lock.unlock();
    std::string log;
    int code = load_ptx(data, linker->ptx, log);
    linker->log.write(log);
    return code;
}

// The cubin is an ELF header and then the PTX, in which `cuModuleGetFunction` finds the kernel's name.
EXPORT cuLinkComplete(Linker* linker, const char** cubin, size_t* size) {
    ENTER;
    ElfHeader header = {};
    memcpy(header.e_ident, ELF_MAGIC, strlen(ELF_MAGIC));
    header.e_flags = compute_capability();
    header.e_shoff = sizeof header + linker->ptx.size();
    linker->cubin = std::string((const char*)&header, sizeof header) + linker->ptx;
    *cubin = linker->cubin.data();
    *size = linker->cubin.size();
    return OK;
}

EXPORT cuLinkDestroy(Linker* linker) {
    ENTER;
    delete linker;
    return OK;
}

EXPORT cuModuleLoadDataEx(Module** module, const char* image, unsigned count, const int* options, void** values) {
    ENTER;
    // The lock stays held while PTX compiles, which is the worst that a real driver could do to other threads.
    std::string bytes, log;
    int code = memcmp(image, ELF_MAGIC, strlen(ELF_MAGIC)) ? load_ptx(image, bytes, log) : load_cubin((const ElfHeader*)image, bytes);
    ErrorLog(count, options, values).write(log);
    if (code == OK) *module = new Module{bytes};
    return code;
}

EXPORT cuModuleUnload(Module* module) {
    ENTER;
    delete module;
    return OK;
}

EXPORT cuModuleGetFunction(const Kernel** function, const Module* module, const char* name) {
    ENTER;
    for (const Kernel* kernel : all_kernels())
        if (!strcmp(kernel->name, name) && module->bytes.find(name) != std::string::npos) return *function = kernel, OK;
    return NOT_FOUND;
}

EXPORT cuFuncGetAttribute(int* value, int attribute, const Kernel* kernel) {
    ENTER;
    constexpr int THREAD_LIMIT = 0, SHARED_BYTES = 1;
    if (attribute != THREAD_LIMIT && attribute != SHARED_BYTES) return INVALID_VALUE;
    *value = attribute == SHARED_BYTES ? sizeof(JpegShared) : has_fault("small-blocks") ? 64 : kernel->max_threads;
    return OK;
}

EXPORT cuLaunchKernel(const Kernel* kernel, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x, u32 block_y, u32 block_z,
                      u32 dynamic_shared, Stream* stream, void** arguments, void**) {
    ENTER;
    if (grid_x - 1 >= 2147483647 || grid_y - 1 >= 65535 || grid_z - 1 >= 65535 ||
        (u64)block_x * block_y * block_z - 1 >= kernel->max_threads || dynamic_shared + sizeof(JpegShared) > 49152)
        return complain(INVALID_VALUE, "a launch past the limits");
    if (grid_y * grid_z * block_y * block_z != 1) return complain(INVALID_VALUE, "this launch is not simulated");
    if (setting("SKIP_KERNEL") && strstr(kernel->name, setting("SKIP_KERNEL"))) return OK;
    kernel->launch(arguments[0], grid_x, block_x, stream);
    return OK;
}
