"""Times the suite's workloads in PyTorch on a CUDA GPU: the peer that the `cuda` engine must beat.

Each row is one JSON line. `device_us` is the median time of one CUDA-graph replay with inputs resident
and replays back to back. `call_us` is the median host-to-host time of one call: pinned input in, result
out, synchronised. A case's peer figure is its fastest mode. Weights are random; timing ignores them.

    torch_gpu.py [--compile] CASE...      CASE is model:batch:precision
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
import torchvision
from torch import nn
from torch.fx.experimental.optimization import fuse


class LinUcb(nn.Module):  # type: ignore[misc]  # PyTorch is absent where types are checked.
    def __init__(self) -> None:
        super().__init__()
        self.arms = nn.Linear(8, 40, bias=False)
        self.register_buffer("a_inv", torch.eye(8) + 0.01)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        best, action = self.arms(x).max(dim=1)
        return action.int(), best + 1.414 * ((x @ self.a_inv) * x).sum(dim=1).sqrt()


def mnist() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 8, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(3),
        nn.Flatten(),
        nn.Linear(256, 10),
    )


def resnet18() -> nn.Module:
    return fuse(torchvision.models.resnet18().eval())


MODELS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "linucb": (LinUcb, (8,)),
    "mnist": (mnist, (1, 28, 28)),
    "squeezenet": (torchvision.models.squeezenet1_1, (3, 224, 224)),
    "resnet18": (resnet18, (3, 224, 224)),
}


def median_us(call: Callable[[], None], seconds: float = 0.25) -> float:
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(samples) < 9 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        samples.append((time.perf_counter() - start) * 1e6)
    return statistics.median(samples)


def measure(model: nn.Module, x: torch.Tensor) -> dict[str, float]:
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        for _ in range(3):
            model(x)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = model(x)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    host_in = x.cpu().pin_memory()
    host_out = [output.cpu().pin_memory() for output in outputs]

    def replays() -> None:
        for _ in range(50):
            graph.replay()

    def call() -> None:
        x.copy_(host_in, non_blocking=True)
        graph.replay()
        for host, output in zip(host_out, outputs, strict=True):
            host.copy_(output, non_blocking=True)

    return {"device_us": round(median_us(replays) / 50, 2), "call_us": round(median_us(call), 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile (up to a minute a case)")
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    for case in args.cases:
        name, batch, precision = case.split(":")
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
        build, shape = MODELS[name]
        dtype = torch.float16 if precision == "f16" else torch.float32
        layouts = (
            {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}
            if len(shape) == 3
            else {"flat": torch.contiguous_format}
        )
        for layout, memory_format in layouts.items():
            model = build().eval().to("cuda", dtype).to(memory_format=memory_format)
            x = torch.rand(int(batch), *shape, device="cuda", dtype=dtype).contiguous(memory_format=memory_format)
            print(json.dumps({"case": case, "mode": f"graph-{layout}", **measure(model, x)}), flush=True)
        if args.compile:
            torch._dynamo.reset()
            compiled = torch.compile(model, dynamic=False, options={"freezing": True})
            print(json.dumps({"case": case, "mode": "compile-graph", **measure(compiled, x)}), flush=True)


if __name__ == "__main__":
    main()
