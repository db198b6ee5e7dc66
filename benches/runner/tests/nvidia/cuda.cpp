// A driver under NVIDIA's own declarations, with three cards that it can only list.

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

// One digit for each card, which is its bus, with commas between.
static const char *visible() {
    const char *buses = getenv("CUDA_VISIBLE_DEVICES");
    return buses ? buses : "0,1,2";
}

extern "C" {

CUresult cuInit(unsigned) {
    // No release of CUDA has this code.
    return strcmp(visible(), "new") == 0 ? CUresult(1000)
           : *visible()                  ? CUDA_SUCCESS
                                         : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult, const char **) { return CUDA_ERROR_INVALID_VALUE; }

CUresult cuGetErrorString(CUresult, const char **) { return CUDA_ERROR_INVALID_VALUE; }

CUresult cuDriverGetVersion(int *version) { return *version = 12020, CUDA_SUCCESS; }

CUresult cuDeviceGetCount(int *count) { return *count = (strlen(visible()) + 1) / 2, CUDA_SUCCESS; }

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    return *device = visible()[2 * ordinal] - '0', CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice) {
    return snprintf(name, length, "NVIDIA H200"), CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *address, int length, CUdevice device) {
    return snprintf(address, length, "0000:%02X:00.0", device), CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute, CUdevice) {
    return *value = 0, CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice) { return *bytes = 1 << 30, CUDA_SUCCESS; }

} // extern "C"
