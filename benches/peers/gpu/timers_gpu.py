"""Times one streaming kernel with nvbench: the peer of the lab's device clocks.

Needs the PyPI packages cuda-bench and cupy.

    timers_gpu.py nvbench [nvbench's own flags]
"""

import sys
from collections.abc import Callable

import cupy
from cuda import bench

KERNEL = r"""
extern "C" __global__ void scale(const float4* x, float4* y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) { float4 v = x[i]; y[i] = make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w); }
}
"""
FLOATS = [1 << 12, 1 << 20, 1 << 26]


def launcher(floats: int) -> Callable[[], None]:
    kernel = cupy.RawKernel(KERNEL, "scale")
    x = cupy.random.rand(floats, dtype=cupy.float32)
    y = cupy.empty_like(x)

    def launch() -> None:
        kernel((floats // 1024,), (256,), (x, y, cupy.uint32(floats // 4)))

    launch()
    cupy.cuda.runtime.deviceSynchronize()
    return launch


def scale(state: bench.State) -> None:
    launch = launcher(state.get_int64("floats"))
    with cupy.cuda.ExternalStream(state.get_stream().addressof()):
        state.exec(lambda _: launch())


if __name__ == "__main__":
    bench.register(scale).add_int64_axis("floats", FLOATS)
    bench.run_all_benchmarks(sys.argv[1:])
