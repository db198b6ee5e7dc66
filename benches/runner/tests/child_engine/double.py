"""An engine in another process, which doubles an array of floats. $FAULT names a fault for it to have."""

import json
import os
import sys
import time
from array import array
from pathlib import Path
from typing import Any

FAULT = os.environ.get("FAULT", "")


class Engine:
    """Each method answers the request of the same name."""

    def devices(self) -> list[Any]:
        return []

    def load(self, task: dict[str, Any], device: dict[str, Any], cache: str) -> int:
        start = time.perf_counter_ns()
        self.spec = task["inputs"][0]
        self.inputs = [array("f") for _ in range(task["input_sets"])]
        self.weights = b"w" * (200_000_000 if FAULT == "heavy" else 0)
        return time.perf_counter_ns() - start

    def input(self, set: int, index: int, path: str) -> None:
        self.inputs[set] = array("f", Path(path).read_bytes())

    def poison(self) -> None:
        self.output = array("f", b"\xff" * 4 * len(self.inputs[0]))

    def call(self, set: int) -> None:
        factor = 3 if FAULT == "wrong" else 2
        self.output = array("f", (factor * value for value in self.inputs[set]))

    def run(self, set: int, samples: int, calls: int) -> list[int]:
        if FAULT in ("crash", "hang"):
            print(f"last words of process {os.getpid()}", flush=True)
            time.sleep(600 if FAULT == "hang" else 0)
            os.abort()
        times = []
        for _ in range(samples):
            start = time.perf_counter_ns()
            for _ in range(calls):
                self.call(set)
                set = (set + 1) % len(self.inputs)
            times.append(time.perf_counter_ns() - start)
        scale = {"understates": 0.3, "overstates": 30}.get(FAULT, 1)
        return [round(scale * sample) for sample in times[FAULT == "miscounts" :]]

    def outputs(self, path: str) -> list[dict[str, Any]]:
        Path(path).write_bytes(self.output[FAULT == "truncates" :].tobytes())
        return [{**self.spec, "name": "y"}]

    def facts(self) -> dict[str, Any]:
        return {"details": {"language": "python"}}


def reply(message: dict[str, Any]) -> None:
    print("\n\x1ebenchlab " + json.dumps(message), flush=True)


reply({"Version": "0.0.0" if FAULT == "old" else os.environ["LAB_VERSION"]})
engine = Engine()
for line in sys.stdin:
    request = json.loads(line)
    reply({"ok": getattr(engine, request.pop("request"))(**request)})
