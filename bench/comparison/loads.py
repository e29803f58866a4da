"""What is compared."""
import dataclasses
import pathlib
import sys

ROOT = pathlib.Path(__file__).resolve().parents[2]

AMQP, MQTT, VALKEY, NATS = "amqp", "mqtt", "valkey", "nats"
EVERY_PROTOCOL = frozenset({AMQP, MQTT, VALKEY, NATS})


@dataclasses.dataclass(frozen=True)
class Load:
    name: str
    command: list[str]  # It takes --uri and --seconds, and prints JSON.
    protocols: frozenset[str] = frozenset({AMQP})
    needs_cache: bool = False
    counterpart: "Load | None" = None  # What an AMQP broker with no cache runs instead.
    floor: "Load | None" = None  # The same with no broker at all.
    unit: str = "/s"  # Or " µs" for the median latency, or " ms" for the time of a snapshot.
    is_perf: bool = True
    uses_tls: bool = False


@dataclasses.dataclass(frozen=True)
class Scale:
    name: str
    small: Load
    large: Load


def perf(arguments: str, program: pathlib.Path = ROOT / "build/bin/leveret-perf") -> list[str]:
    return [str(program), *arguments.split(), "--json"]


def fan_in(name: str, options: str = "", floor: Load | None = None) -> Load:
    """RabbitMQ's packages lack the x-lvc plugin, and direct-fanin is what it would reach if caching were free."""
    return Load(name, perf(f"lvc-fanin {options}"), EVERY_PROTOCOL, needs_cache=True,
                counterpart=Load(name, perf(f"direct-fanin {options}")), floor=floor)


def large_bodies(name: str, size: int, in_flight: int) -> Load:
    options = f"--size {size} --in-flight {in_flight}"
    return Load(name, perf(f"pipe {options}"), EVERY_PROTOCOL, floor=Load("relay", perf(f"relay {options}")))


def scale(name: str, workload: str, option: str, size: int) -> Scale:
    small, large = (Load(name, perf(f"{workload} {option} {count}")) for count in (size, 10 * size))
    return Scale(name, small, large)


MAIN_LOADS = [
    fan_in("lvc-fanin"),
    fan_in("lvc-fanin, one publisher", "--publishers 1", Load("sync-window", perf("sync-window"))),
    *(Load(name, perf(name), EVERY_PROTOCOL, needs_cache=True) for name in ("lvc-subscribers", "lvc-conflating")),
    Load("lvc-snapshot", perf("lvc-snapshot"), EVERY_PROTOCOL - {MQTT}, needs_cache=True, unit=" ms"),
    *(Load(name, perf(name), EVERY_PROTOCOL) for name in ("pipe", "topic", "fanout")),
    Load("latency", perf("latency"), EVERY_PROTOCOL, floor=Load("relay", perf("relay"), unit=" µs"), unit=" µs"),
    large_bodies("pipe, 64 KB", 65536, 200),
    large_bodies("pipe, 1 MB", 1048576, 12),
    *(Load(name, perf(name)) for name in ("durable", "retry")),
    *(Load(f"{name}, 50 connections", perf(f"{name} --connections 50")) for name in ("bindings", "queues")),
]

LOADS = [
    *MAIN_LOADS,
    fan_in("lvc-fanin, a million keys", "--keys 1000000"),
    Load("lvc-history", perf("lvc-history"), needs_cache=True, counterpart=Load("lvc-history", perf("direct-fanin"))),
    *(Load(name, perf(name)) for name in ("stream-write", "stream-read")),
    Load("bindings", perf("bindings"), floor=Load("syncs", perf("syncs"))),
    *(Load(name, perf(name)) for name in ("one-by-one", "queues", "connections")),
    *(Load(f"{name}, transient", perf(f"{name} --transient")) for name in ("bindings", "queues")),
    Load("pipe, an ack for each", perf("pipe --prefetch 1000 --ack-each")),
    Load("pipe, TLS", perf("pipe"), uses_tls=True),
    Load("pika", [sys.executable, str(ROOT / "bench/clients/pika_pipe.py")], is_perf=False),
    Load("amqplib", ["node", str(ROOT / "bench/clients/amqplib_pipe.js")], is_perf=False),
]

MQTT_LOADS = [
    *(Load(name, perf(name), frozenset({MQTT})) for name in ("mqtt-fanin", "mqtt-pipe")),
    Load("mqtt-pipe, QoS 1", perf("mqtt-pipe --qos 1"), frozenset({MQTT})),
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
