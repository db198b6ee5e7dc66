// The simulated driver's handles, and how its functions refuse.

#pragma once

#include <functional>
#include <mutex>

// Each function is defined under NVIDIA's own declaration, so one with other types does not
// compile.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "simulator.h"

struct CUctx_st {
    const char *name;
    int major, minor, multiprocessors, shared_bytes;
    int retained = 0;
};

constexpr size_t MEMORY_BYTES = 1 << 30, CACHE_BYTES = 777 << 10, LONGEST_QUEUE = 1024;

struct CUfunc_st {
    const Entry *entry;
    CUcontext device;
    unsigned most_shared_bytes = 48 << 10;
    bool loaded = false;
};

struct CUstream_st {
    CUcontext device;
    std::vector<std::function<void()>> queue;
    double clock = 0;
    bool flushed = false, faulted = false;

    CUresult drain() {
        for (size_t index = 0; index < queue.size() && !faulted; ++index) {
            queue[index]();
        }
        queue.clear();
        return faulted ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
    }

    // A full queue blocks the host.
    CUresult add(std::function<void()> work) {
        queue.push_back(std::move(work));
        return queue.size() < LONGEST_QUEUE ? CUDA_SUCCESS : drain();
    }
};

// A kernel if it has a function, a fill if it has no source, and otherwise a copy.
struct Command {
    CUfunction function = nullptr;
    Launch launch = {};
    void *target = nullptr;
    const void *source = nullptr;
    size_t length = 0;
    int byte = 0;
};

inline std::mutex mutex;
inline thread_local CUcontext context;

#define REQUIRE(condition, status)                                                                 \
    if (!(condition)) {                                                                            \
        fprintf(stderr, "simulator: %s needs %s\n", __func__, #condition);                         \
        return status;                                                                             \
    }
#define ENTER()                                                                                    \
    const std::lock_guard<std::mutex> lock(mutex);                                                 \
    REQUIRE(context && context->retained > 0, CUDA_ERROR_INVALID_CONTEXT)

inline char *pointer(CUdeviceptr address) { return reinterpret_cast<char *>(address); }

bool is_allocated(const char *start, size_t length, bool on_host);
CUresult describe(const CUDA_KERNEL_NODE_PARAMS &node, Command &command);
CUresult submit(const Command &command, CUstream stream);
