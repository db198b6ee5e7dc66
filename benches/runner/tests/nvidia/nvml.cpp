// A management library under NVIDIA's own declarations, with one card for each situation.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <vector>

constexpr unsigned long long MIB = 1 << 20, OWN_BYTES = 600 * MIB, OTHER_BYTES = 900 * MIB;
constexpr unsigned WATTS = 200, NO_INSTANCE = 0xffffffff;

enum class Other { NONE, COMPUTES, DRAWS, HIDDEN };
enum class Mig { OFF, PRIVILEGED, UNPRIVILEGED };

struct nvmlDevice_st {
    Other other;
    // As some drivers do in a container.
    bool says_zero_bytes;
    Mig mig;
    std::atomic<bool> is_open{false};
};

// The card on bus N is the Nth, from 0.
static nvmlDevice_st cards[] = {
    {Other::NONE, false, Mig::OFF},
    {Other::NONE, true, Mig::OFF},
    {Other::HIDDEN, false, Mig::OFF},
    {Other::HIDDEN, true, Mig::OFF},
    {Other::COMPUTES, false, Mig::OFF},
    {Other::DRAWS, false, Mig::OFF},
    {Other::COMPUTES, false, Mig::PRIVILEGED},
    {Other::COMPUTES, false, Mig::UNPRIVILEGED},
};

static nvmlReturn_t list(nvmlDevice_t card, Other kind, unsigned *count,
                         nvmlProcessInfo_v2_t *out) {
    if (card->mig == Mig::UNPRIVILEGED) {
        return NVML_ERROR_NO_PERMISSION;
    }
    std::vector<nvmlProcessInfo_v2_t> found;
    const auto add = [&](unsigned id, unsigned long long bytes, unsigned instance) {
        instance = card->mig == Mig::OFF ? NO_INSTANCE : instance;
        found.push_back({id, card->says_zero_bytes ? 0 : bytes, instance, instance});
    };
    if (card->other == kind) {
        add(getpid() + 1, OTHER_BYTES, 1);
    }
    if (card->is_open && kind == Other::COMPUTES) {
        add(getpid(), OWN_BYTES, 2);
    }
    const bool fits = *count >= found.size();
    *count = found.size();
    if (!fits) {
        return NVML_ERROR_INSUFFICIENT_SIZE;
    }
    std::copy(found.begin(), found.end(), out);
    return NVML_SUCCESS;
}

extern "C" {

// Stands for an engine that loads a task on the card.
void open_card(unsigned bus) { cards[bus].is_open = true; }

nvmlReturn_t nvmlInit_v2() { return NVML_SUCCESS; }

nvmlReturn_t nvmlShutdown() { return NVML_SUCCESS; }

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
    return snprintf(version, length, "535.98"), NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *card) {
    unsigned bus;
    if (sscanf(address, "0000:%x:00.0", &bus) != 1 || bus >= std::size(cards)) {
        return NVML_ERROR_NOT_FOUND;
    }
    return *card = &cards[bus], NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t card, unsigned *current, unsigned *pending) {
    *current = *pending = card->mig == Mig::OFF ? NVML_DEVICE_MIG_DISABLE : NVML_DEVICE_MIG_ENABLE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t card, nvmlMemory_v2_t *memory) {
    if (memory->version != nvmlMemory_v2) {
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    }
    memory->used = 4 * MIB + card->is_open * OWN_BYTES + (card->other != Other::NONE) * OTHER_BYTES;
    return NVML_SUCCESS;
}

// Like driver 535.98, it has no version 3 of these two.
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t card, unsigned *count,
                                                     nvmlProcessInfo_v2_t *out) {
    return list(card, Other::COMPUTES, count, out);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t card, unsigned *count,
                                                      nvmlProcessInfo_v2_t *out) {
    return list(card, Other::DRAWS, count, out);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t, unsigned *milliwatts) {
    return *milliwatts = WATTS * 1000, NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t, unsigned long long *millijoules) {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return *millijoules = WATTS * (now / std::chrono::milliseconds(1)), NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t, nvmlClockType_t, unsigned *megahertz) {
    return *megahertz = 1500, NVML_SUCCESS;
}

} // extern "C"
