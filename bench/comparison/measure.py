"""Runs loads, and gathers their figures."""
import ctypes
import dataclasses
import json
import statistics
import subprocess
import sys
import time
from typing import Any

from .loads import Load


@dataclasses.dataclass(frozen=True)
class Broker:
    uri: str
    tls_uri: str = ""
    pid: int | None = None  # Without one, processor time is given as zero.

    def processor_seconds(self) -> float:
        if self.pid is None:
            return 0
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)) != 0:
            raise RuntimeError(f"there is no process {self.pid}")
        return time.clock_gettime(clock.value)


def run_once(load: Load, broker: Broker, seconds: float) -> Any:
    """Returns the load's report."""
    command = [*load.command, "--uri", broker.tls_uri if load.uses_tls else broker.uri, "--seconds", str(seconds)]
    if load.is_perf and broker.pid:
        command += ["--pid", str(broker.pid)]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode != 0:
        raise RuntimeError(f"{load.name} has failed:\n{run.stderr}")
    return json.loads(run.stdout)


def figure_in(report: Any, unit: str) -> float:
    if unit == " ms":
        return float(report["snapshot"]["seconds"] * 1000)
    return float(report["latency_us"]["p50"] if unit == " µs" else report["rate"])


class Samples:
    def __init__(self, load: Load) -> None:
        self.load = load
        self._values: list[float] = []
        self._broker_nanoseconds: list[float] = []
        self._generator_cores: list[float] = []

    def take(self, broker: Broker, seconds: float) -> None:
        before = broker.processor_seconds()
        report = run_once(self.load, broker, seconds)
        if 0 < report.get("last_values_checked", 0) < report["keys"]:
            print(f"{self.load.name}: only {report['last_values_checked']} keys were reached on {report['broker']}",
                  file=sys.stderr)
        self._values.append(figure_in(report, self.load.unit))
        self._generator_cores.append(report["generator_cores"])
        # leveret-perf leaves out the time of setting up and checking.
        overall = (broker.processor_seconds() - before) * 1e9 / report["completed"]
        self._broker_nanoseconds.append(report.get("broker_ns_each", overall))

    @property
    def median(self) -> float:
        return statistics.median(self._values)

    @property
    def spread(self) -> float:
        """Half the range, as a fraction of the median."""
        return (max(self._values) - min(self._values)) / 2 / self.median

    @property
    def broker_microseconds(self) -> float:
        return statistics.median(self._broker_nanoseconds) / 1000

    @property
    def generator_cores(self) -> float:
        return statistics.median(self._generator_cores)


def alternate(runs: list[tuple[Broker, Load]], rounds: int, seconds: float) -> list[Samples]:
    """The runs take turns, and turns at going first, so that a change in the machine's speed falls on all of them."""
    results = [Samples(load) for _, load in runs]
    turns = list(zip(runs, results))
    for number in range(rounds):
        for (broker, _), samples in reversed(turns) if number % 2 else turns:
            samples.take(broker, seconds)
            time.sleep(seconds / 6)  # For the broker to clean up after itself.
    return results
