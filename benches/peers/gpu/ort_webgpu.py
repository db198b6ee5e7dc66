"""Times an ONNX model on ONNX Runtime's WebGPU provider: the peer that the `wgpu` engine must beat.

Needs the PyPI package onnxruntime, a Vulkan loader, and the provider's library in WEBGPU_PROVIDER. Each row is one JSON
line; `call_us` is the median host-to-host time of one call.

    ort_webgpu.py MODEL.onnx:BATCH ...
"""

import json
import os
import statistics
import sys
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort


def call_us(session: ort.InferenceSession, batch: int) -> float:
    (spec,) = session.get_inputs()
    feed = {spec.name: np.random.rand(batch, *spec.shape[1:]).astype(np.float32)}
    for _ in range(5):
        session.run(None, feed)
    samples: list[float] = []
    deadline = time.perf_counter() + 1
    while len(samples) < 9 or time.perf_counter() < deadline:
        start = time.perf_counter()
        session.run(None, feed)
        samples.append((time.perf_counter() - start) * 1e6)
    return round(statistics.median(samples), 1)


def main() -> None:
    ort.register_execution_provider_library("webgpu", os.environ["WEBGPU_PROVIDER"])
    devices = [device for device in ort.get_ep_devices() if device.ep_name == "WebGpuExecutionProvider"]
    if not devices:
        sys.exit("ONNX Runtime found no WebGPU device")
    for case in sys.argv[1:]:
        path, batch = case.rsplit(":", 1)
        options = ort.SessionOptions()
        options.add_provider_for_devices(devices[:1], {})
        session = ort.InferenceSession(path, options)
        row = {"case": case, "providers": session.get_providers(), "call_us": call_us(session, int(batch))}
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
