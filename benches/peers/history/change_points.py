"""Scores `trend` and `gate --backtest`, with default settings, on labelled real histories."""

import argparse
import csv
import json
import math
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

Json = dict[str, Any]

WARM_UP = 10
# Each stretch of real noise is used again with new steps on this many hosts.
REDRAWS = 12


@dataclass(frozen=True)
class Step:
    index: int
    share: float
    units: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchlab", type=Path, help="the binary")
    parser.add_argument("data", type=Path, help="the folder of histories, labels and score.py")
    arguments = parser.parse_args()
    binary, data = arguments.benchlab.resolve(), arguments.data.resolve()
    figures: dict[str, float] = {}
    for name in ("injected", "gpu"):
        with tempfile.TemporaryDirectory() as folder:
            project = Path(folder)
            run(binary, project, "import", str(data / f"{name}.csv"))
            labels = data / f"{name}_labels.json"
            score = score_trend(run(binary, project, "trend"), labels, project)
            figures[f"{name}_f1"] = score["f1"]
            figures[f"{name}_false_per_1000"] = score["false_alarms_per_1000"]
            if name == "injected":
                backtest = run(binary, project, "gate", "--backtest")
                figures |= score_backtest(backtest, true_steps(data))
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        steps = write_redrawn(data, project / "redrawn.csv")
        run(binary, project, "import", "redrawn.csv")
        redrawn = score_backtest(run(binary, project, "gate", "--backtest"), steps)
        figures |= {f"redrawn_{name}": figure for name, figure in redrawn.items()}
    print(json.dumps(figures, indent=2))


def run(binary: Path, project: Path, *words: str) -> Json:
    command = [str(binary), *words, "--store", "store", "--format", "json"]
    document: Json = json.loads(subprocess.check_output(command, cwd=project))
    return document


def score_trend(trend: Json, labels: Path, scratch: Path) -> Json:
    found = {one["benchmark"]: [c["index"] for c in one["changes"]] for one in trend["series"]}
    predictions = scratch / "predictions.json"
    predictions.write_text(json.dumps(found))
    command = [sys.executable, labels.with_name("score.py"), labels, predictions, "--json"]
    document: Json = json.loads(subprocess.check_output([str(word) for word in command]))
    return document


def score_backtest(backtest: Json, steps: dict[str, list[Step]]) -> dict[str, float]:
    nights = false_alarms = false_failures = 0
    noticed: list[bool] = []
    failed: list[bool] = []
    for series in backtest["series"]:
        verdicts = {alarm["index"]: alarm["verdict"] for alarm in series["alarms"]}
        own = {step.index: step for step in steps[series["benchmark"]]}
        # A night has a step from a worsening until its failure is accepted, or the next step.
        has_step = False
        for night in range(WARM_UP, WARM_UP + series["nights"]):
            if night in own:
                has_step = own[night].share > 0
            if not has_step:
                nights += 1
                false_alarms += night in verdicts
                false_failures += verdicts.get(night) == "fail"
            has_step = has_step and verdicts.get(night) != "fail"
        for step in own.values():
            soon = {verdicts.get(step.index), verdicts.get(step.index + 1)}
            if step.units >= 5 and step.share >= 0.02:
                noticed.append(soon != {None})
            if step.units >= 8 and step.share >= 0.03:
                failed.append("fail" in soon)
    return {
        "nights_without_a_step": nights,
        "false_alarms": false_alarms,
        "false_failures": false_failures,
        "steps_of_5_units": len(noticed),
        "noticed_in_two_nights": sum(noticed),
        "steps_of_8_units": len(failed),
        "failed_in_two_nights": sum(failed),
    }


def true_steps(data: Path) -> dict[str, list[Step]]:
    """Each step's size, from the stretch of real history that it was multiplied into."""
    injected, originals = logarithms(data / "injected.csv"), stretches(data)
    steps: dict[str, list[Step]] = {}
    for name, labels in json.loads((data / "injected_labels.json").read_text()).items():
        added = [new - old for new, old in zip(injected[name], originals[name], strict=True)]
        unit = noise_unit(originals[name])
        sizes = {index: added[index] - added[index - 1] for index in labels["injected"]}
        steps[name] = [Step(index, round(math.expm1(size), 4), round(size / unit, 2)) for index, size in sizes.items()]
    return steps


def write_redrawn(data: Path, path: Path) -> dict[str, list[Step]]:
    """The same stretches, with the steps' places and sizes in noise units drawn at random from the labelled ones."""
    random.seed(11)
    patterns = list(true_steps(data).values())
    sizes = [step.units for pattern in patterns for step in pattern]
    steps: dict[str, list[Step]] = {}
    rows = ["series,index,value,host"]
    for number, values in enumerate(stretches(data).values()):
        unit = noise_unit(values)
        for host in range(REDRAWS):
            drawn = {step.index: random.choice(sizes) for step in random.choice(patterns)}
            name = f"stretch-{number}-{host}"
            steps[name] = [Step(index, math.expm1(units * unit), units) for index, units in drawn.items()]
            for index, value in enumerate(values):
                added = unit * sum(units for start, units in drawn.items() if start <= index)
                rows.append(f"{name},{index},{math.exp(value + added)},host-{host}")
    path.write_text("\n".join(rows))
    return steps


def stretches(data: Path) -> dict[str, list[float]]:
    """Each series of `injected`, as it was before its steps were added."""
    histories = logarithms(data / "histories.csv")
    originals: dict[str, list[float]] = {}
    for name, values in logarithms(data / "injected.csv").items():
        source, start = name.rsplit("@", 1)
        originals[name] = histories[source][int(start) :][: len(values)]
    return originals


def noise_unit(values: list[float]) -> float:
    return statistics.median(abs(b - a) for a, b in pairwise(values)) * 1.4826 / math.sqrt(2)


def logarithms(path: Path) -> dict[str, list[float]]:
    series: dict[str, list[float]] = {}
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            series.setdefault(row["series"], []).append(math.log(float(row["value"])))
    return series


if __name__ == "__main__":
    main()
