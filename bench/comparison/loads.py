"""What is compared."""
import dataclasses
import pathlib
import sys

ROOT = pathlib.Path(__file__).resolve().parents[2]


@dataclasses.dataclass(frozen=True)
class Load:
    name: str
    command: list[str]  # It takes --uri and --seconds, and prints JSON.
    counterpart: "Load | None" = None  # What the other broker runs instead.
    floor: "Load | None" = None  # The same with no broker at all.
    is_latency: bool = False
    is_charted: bool = False
    is_perf: bool = True
    uses_tls: bool = False


@dataclasses.dataclass(frozen=True)
class Scale:
    name: str
    small: Load
    large: Load


def perf(arguments: str, program: pathlib.Path = ROOT / "build/bin/leveret-perf") -> list[str]:
    return [str(program), *arguments.split(), "--json"]


def fan_in(name: str, keys: int) -> Load:
    """RabbitMQ's packages lack the x-lvc plugin, and direct-fanin is what it would reach if caching were free."""
    return Load(name, perf(f"lvc-fanin --keys {keys}"), Load(name, perf("direct-fanin")), is_charted=keys == 10_000)


def scale(name: str, workload: str, option: str, size: int) -> Scale:
    small, large = (Load(name, perf(f"{workload} {option} {count}")) for count in (size, 10 * size))
    return Scale(name, small, large)


LOADS = [
    fan_in("lvc-fanin", 10_000),
    fan_in("lvc-fanin, a million keys", 1_000_000),
    *(Load(name, perf(name), is_charted=True) for name in ("pipe", "durable", "topic", "fanout", "retry")),
    Load("lvc-history", perf("lvc-history"), Load("lvc-history", perf("direct-fanin"))),
    *(Load(name, perf(name)) for name in ("stream-write", "stream-read")),
    Load("latency", perf("latency"), floor=Load("a bare relay", perf("relay"), is_latency=True), is_latency=True),
    Load("bindings", perf("bindings"), floor=Load("two bare syncs", perf("syncs"))),
    *(Load(name, perf(name)) for name in ("one-by-one", "queues", "connections")),
    *(Load(f"{name}, transient", perf(f"{name} --transient")) for name in ("bindings", "queues")),
    Load("pipe, an ack for each", perf("pipe --prefetch 1000 --ack-each")),
    Load("pipe, TLS", perf("pipe"), uses_tls=True),
    Load("pipe, 64 KB", perf("pipe --size 65536 --in-flight 200")),
    Load("pipe, 1 MB", perf("pipe --size 1048576 --in-flight 12")),
    Load("pika", [sys.executable, str(ROOT / "bench/clients/pika_pipe.py")], is_perf=False),
    Load("amqplib", ["node", str(ROOT / "bench/clients/amqplib_pipe.js")], is_perf=False),
]

MQTT_LOADS = [
    *(Load(name, perf(name), is_charted=True) for name in ("mqtt-fanin", "mqtt-pipe")),
    Load("mqtt-pipe, QoS 1", perf("mqtt-pipe --qos 1")),
]

# Each load of the cluster mode, and what RabbitMQ runs beside it. A last-value exchange with no subscriber only stores
# its messages, so RabbitMQ's queue has no consumer either, and one fanout binding is its cheapest way in.
CLUSTER_LOADS = {"durable": "durable --quorum", "lvc-fanin": "queue-fanin --quorum"}

SCALES = [
    scale("fanout, 500 queues", "fanout", "--queues", 50),
    scale("topic, 10,000 bindings", "topic", "--keys", 1000),
    scale("lvc-fanin, 100,000 keys", "lvc-fanin", "--keys", 10_000),
    scale("lvc-fanin, 320 connections", "lvc-fanin", "--publishers", 32),
]
