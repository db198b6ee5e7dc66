// The CUDA driver's interface, as far as the engine uses it, with the rules that `cuda.h` states.
//
// Nothing runs until a stream is synchronised. Events read a scripted clock, and the devices are
// on no bus, so the engine calls them software.

#include <dlfcn.h>

#include <map>

#include "driver.h"

struct CUmod_st {
    void *library;
    std::map<std::string, CUfunc_st> functions;
};

struct CUevent_st {
    bool happened;
    double time;
};

namespace {

// Many multiprocessors draw out small tiles and splits; few, large tiles and Winograd.
CUctx_st devices[] = {
    {"Simulated sm_90", 9, 0, 132, 227 << 10},
    {"Simulated sm_80", 8, 0, 1, 163 << 10},
    {"Simulated sm_75", 7, 5, 4, 64 << 10},
};
// What the scripted clock charges, in nanoseconds.
constexpr double HOT_KERNEL = 100, FLUSHED_KERNEL = 300, TRANSFER = 1e6;

struct Allocation {
    size_t length;
    bool on_host;
};

std::map<const char *, Allocation> allocations;

CUresult allocate(char **memory, size_t length, bool on_host) {
    ENTER();
    REQUIRE(length > 0, CUDA_ERROR_INVALID_VALUE);
    if (length > MEMORY_BYTES || !(*memory = allocate_fenced(length))) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    allocations[*memory] = {length, on_host};
    return CUDA_SUCCESS;
}

CUresult release(char *memory, bool on_host) {
    ENTER();
    REQUIRE(allocations.count(memory) && allocations[memory].on_host == on_host,
            CUDA_ERROR_INVALID_VALUE);
    free_fenced(memory, allocations[memory].length);
    allocations.erase(memory);
    return CUDA_SUCCESS;
}

void execute(const Command &command, CUstream_st &stream) {
    if (command.function) {
        const char *fault = run(command.launch);
        if (fault) {
            fprintf(stderr, "simulator: %s\n", fault);
        }
        stream.faulted |= fault != nullptr;
        // The kernel that holds the stream has one thread, and leaves the cache alone.
        const bool touches_cache = command.launch.block.x > 1;
        stream.clock += stream.flushed ? FLUSHED_KERNEL : HOT_KERNEL;
        stream.flushed &= !touches_cache;
        return;
    }
    if (command.source) {
        memcpy(command.target, command.source, command.length);
    } else {
        memset(command.target, command.byte, command.length);
    }
    stream.flushed = !command.source && command.length == CACHE_BYTES;
    stream.clock += TRANSFER;
}

} // namespace

bool is_allocated(const char *start, size_t length, bool on_host) {
    auto found = allocations.upper_bound(start);
    return found != allocations.begin() && (--found)->second.on_host == on_host && length > 0 &&
           start + length <= found->first + found->second.length;
}

CUresult describe(const CUDA_KERNEL_NODE_PARAMS &node, Command &command) {
    const CUfunction function = node.func;
    const Size grid = {node.gridDimX, node.gridDimY, node.gridDimZ};
    const Size block = {node.blockDimX, node.blockDimY, node.blockDimZ};
    const unsigned shared_bytes = node.sharedMemBytes;
    const size_t threads = size_t(block.x) * block.y * block.z;
    REQUIRE(function->device == context, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(threads > 0 && threads <= 1024 && block.z <= 64, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(grid.x > 0 && grid.y > 0 && grid.z > 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(shared_bytes <= function->most_shared_bytes && !node.extra, CUDA_ERROR_INVALID_VALUE);
    command = {function, {function->entry, grid, block, shared_bytes}};
    for (unsigned index = 0; index < function->entry->count; ++index) {
        const char *bytes = static_cast<char *>(node.kernelParams[index]);
        command.launch.arguments.emplace_back(bytes, function->entry->sizes[index]);
    }
    return CUDA_SUCCESS;
}

CUresult submit(const Command &command, CUstream stream) {
    REQUIRE(stream->device == context, CUDA_ERROR_INVALID_CONTEXT);
    // Code loads at its first launch, which waits for the work before it.
    if (command.function && !command.function->loaded) {
        command.function->loaded = true;
        stream->drain();
    }
    return stream->add([=] { execute(command, *stream); });
}

extern "C" {

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult status, const char **name) {
    *name = "CUDA_ERROR_LAUNCH_FAILED";
    return status == CUDA_ERROR_LAUNCH_FAILED ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult, const char **text) {
    *text = "an error of the simulated driver";
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) { return *version = 12040, CUDA_SUCCESS; }

CUresult cuDeviceGetCount(int *count) { return *count = std::size(devices), CUDA_SUCCESS; }

CUresult cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return size_t(ordinal) < std::size(devices) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int length, int device) {
    snprintf(name, length, "%s", devices[device].name);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *, int, int) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuDeviceTotalMem_v2(size_t *bytes, int) { return *bytes = MEMORY_BYTES, CUDA_SUCCESS; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, int index) {
    const CUctx_st &device = devices[index];
    const std::map<CUdevice_attribute, int> values = {
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device.multiprocessors},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, CACHE_BYTES},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device.major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device.minor},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device.shared_bytes}};
    REQUIRE(values.count(attribute), CUDA_ERROR_NOT_SUPPORTED);
    *value = values.at(attribute);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *retained, int device) {
    const std::lock_guard<std::mutex> lock(mutex);
    (*retained = &devices[device])->retained++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(int device) {
    const std::lock_guard<std::mutex> lock(mutex);
    devices[device].retained--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext device) { return context = device, CUDA_SUCCESS; }

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t length) {
    return allocate(reinterpret_cast<char **>(address), length, false);
}

CUresult cuMemHostAlloc(void **memory, size_t length, unsigned flags) {
    REQUIRE(flags == CU_MEMHOSTALLOC_DEVICEMAP, CUDA_ERROR_NOT_SUPPORTED);
    return allocate(reinterpret_cast<char **>(memory), length, true);
}

CUresult cuMemFree_v2(CUdeviceptr address) { return release(pointer(address), false); }

CUresult cuMemFreeHost(void *memory) { return release(static_cast<char *>(memory), true); }

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *memory, unsigned flags) {
    ENTER();
    REQUIRE(is_allocated(static_cast<char *>(memory), 1, true) && flags == 0,
            CUDA_ERROR_INVALID_VALUE);
    return *address = reinterpret_cast<CUdeviceptr>(memory), CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char byte, size_t length, CUstream stream) {
    ENTER();
    REQUIRE(is_allocated(pointer(target), length, false), CUDA_ERROR_INVALID_VALUE);
    return submit({nullptr, {}, pointer(target), nullptr, length, byte}, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void *source, size_t length,
                              CUstream stream) {
    ENTER();
    REQUIRE(is_allocated(pointer(target), length, false), CUDA_ERROR_INVALID_VALUE);
    return submit({nullptr, {}, pointer(target), source, length}, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *target, CUdeviceptr source, size_t length, CUstream stream) {
    ENTER();
    REQUIRE(is_allocated(pointer(source), length, false), CUDA_ERROR_INVALID_VALUE);
    return submit({nullptr, {}, target, pointer(source), length}, stream);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER();
    void *library = open_image(image);
    REQUIRE(library, CUDA_ERROR_INVALID_IMAGE);
    return *module = new CUmod_st{library}, CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER();
    dlclose(module->library);
    return delete module, CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *symbol) {
    ENTER();
    const auto *entry = static_cast<const Entry *>(dlsym(module->library, symbol));
    REQUIRE(entry, CUDA_ERROR_NOT_FOUND);
    *function = &module->functions.emplace(symbol, CUfunc_st{entry, context}).first->second;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction) {
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CUDA_ERROR_NOT_SUPPORTED);
    return *value = 1024, CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    ENTER();
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(value <= context->shared_bytes, CUDA_ERROR_INVALID_VALUE);
    return function->most_shared_bytes = value, CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
    ENTER();
    return *stream = new CUstream_st{context}, CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER();
    return stream->drain();
}

CUresult cuStreamDestroy_v2(CUstream stream) { return delete stream, CUDA_SUCCESS; }

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER();
    REQUIRE(flags == CU_EVENT_DEFAULT, CUDA_ERROR_NOT_SUPPORTED);
    return *event = new CUevent_st{}, CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER();
    event->happened = false;
    return stream->add([=] { *event = {true, stream->clock}; });
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    ENTER();
    REQUIRE(start->happened && end->happened, CUDA_ERROR_NOT_READY);
    return *milliseconds = (end->time - start->time) / 1e6, CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) { return delete event, CUDA_SUCCESS; }

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
    ENTER();
    const CUDA_KERNEL_NODE_PARAMS node = {function, grid_x,  grid_y,       grid_z,    block_x,
                                          block_y,  block_z, shared_bytes, arguments, extra};
    Command command;
    const CUresult status = describe(node, command);
    return status ? status : submit(command, stream);
}

} // extern "C"
