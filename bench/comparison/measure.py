"""Runs loads, and gathers their figures."""
import ctypes
import dataclasses
import json
import statistics
import subprocess
import sys
import time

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


class Samples:
    def __init__(self, load: Load) -> None:
        self.load = load
        self.unit = " µs" if load.is_latency else "/s"
        self._values: list[float] = []
        self._broker_nanoseconds: list[float] = []
        self._generator_cores: list[float] = []

    def take(self, broker: Broker, seconds: float) -> None:
        command = [*self.load.command, "--uri", broker.tls_uri if self.load.uses_tls else broker.uri]
        command += ["--seconds", str(seconds)]
        if self.load.is_perf and broker.pid:
            command += ["--pid", str(broker.pid)]
        before = broker.processor_seconds()
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode != 0:
            raise RuntimeError(f"{self.load.name} has failed:\n{run.stderr}")
        report = json.loads(run.stdout)
        if 0 < report.get("last_values_checked", 0) < report["keys"]:
            print(f"{self.load.name}: only {report['last_values_checked']} keys were reached", file=sys.stderr)
        self._values.append(report["latency_us"]["p50"] if self.load.is_latency else report["rate"])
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
