"""Counts false and true failures of `gate`, with default settings, on simulated nights."""

import argparse
import datetime
import json
import math
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

# By host, the values of each series.
Hosts = dict[str, list[list[float]]]

SERIES, EARLIER_RUNS, NIGHTS = 200, 20, 100
# Each kind of noise, with its correlation from one night to the next.
KINDS = {"normal": 0.0, "heavy-tailed": 0.0, "correlated-0.4": 0.4, "correlated-0.7": 0.7}
SIZES = (0.005, 0.02, 0.08)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchlab", type=Path, help="the binary")
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    binary = arguments.benchlab.resolve()
    random.seed(arguments.seed)

    unchanged = {f"{kind}-{size}": host(kind, size, NIGHTS, 1) for kind in KINDS for size in SIZES}
    red_nights = Counter(name for failures in replay(binary, unchanged) for name in failures)
    small = replay(binary, {kind: host(kind, 0.02, 2, 1.15) for kind in KINDS})[-1]
    large = replay(binary, {kind: host(kind, 0.08, 1, 3) for kind in KINDS})[-1]

    print(f"| Noise | Nights of {NIGHTS} that fail at 0.5%, 2% and 8% | 15% by night 2 | 3x on night 1 |")
    print("|---|--:|--:|--:|")
    for kind in KINDS:
        nights = ", ".join(str(red_nights[f"{kind}-{size}"]) for size in SIZES)
        print(f"| {kind} | {nights} | {small[kind] / SERIES:.1%} | {large[kind] / SERIES:.1%} |")


def host(kind: str, size: float, nights: int, factor: float) -> list[list[float]]:
    """Series that are `factor` times slower on the nights after their earlier runs."""
    levels = [100.0] * EARLIER_RUNS + [100 * factor] * nights
    return [
        [level * math.exp(size * error) for level, error in zip(levels, noise(kind, len(levels)), strict=True)]
        for _ in range(SERIES)
    ]


def noise(kind: str, count: int) -> list[float]:
    """With a standard deviation of 1. The heavy tails are Student's, with three degrees of freedom."""
    if kind == "heavy-tailed":
        return [random.gauss(0, 1) / math.sqrt(random.gammavariate(1.5, 2)) for _ in range(count)]
    correlation, errors = KINDS[kind], [random.gauss(0, 1)]
    while len(errors) < count:
        errors.append(correlation * errors[-1] + math.sqrt(1 - correlation**2) * random.gauss(0, 1))
    return errors


def replay(binary: Path, hosts: Hosts) -> list[Counter[str]]:
    """Imports and gates each night after the earlier runs, and counts each host's failing series."""
    length = len(next(iter(hosts.values()))[0])
    failures: list[Counter[str]] = []
    with tempfile.TemporaryDirectory() as folder:
        load(binary, Path(folder), hosts, range(EARLIER_RUNS))
        for night in range(EARLIER_RUNS, length):
            load(binary, Path(folder), hosts, range(night, night + 1))
            command = [str(binary), "gate", "--store=store", "--format=json"]
            gates = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False).stdout)["gates"]
            assert len(gates) == SERIES * len(hosts), "some series were not judged"
            failures.append(Counter(gate["host"] for gate in gates if gate["verdict"] == "fail"))
    return failures


def load(binary: Path, folder: Path, hosts: Hosts, nights: range) -> None:
    """Every night has a commit of its own, as it would in a busy repository."""
    rows = ["name,value,unit,date,commit,host"]
    for night in nights:
        moment = f"{datetime.date(2026, 1, 1) + datetime.timedelta(night)},{night + 1:040x}"
        for name, series in hosts.items():
            rows += [f"case-{number},{values[night]:.4f},ms,{moment},{name}" for number, values in enumerate(series)]
    (folder / "rows.csv").write_text("\n".join(rows))
    command = [str(binary), "import", "rows.csv", "--store=store"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
