"""Finds out what each broker is, and which loads it can run."""
import dataclasses
import pathlib

from .loads import AMQP, MQTT, VALKEY, Load, perf
from .measure import Broker, run_once


@dataclasses.dataclass(frozen=True)
class Peer:
    broker: Broker
    name: str
    syncs: str  # Whether it syncs a last value before it answers.

    def version_of(self, load: Load) -> Load | None:
        """Returns what it runs for that row, if anything."""
        if protocol_of(self.broker.uri) not in load.protocols or (load.uses_tls and not self.broker.tls_uri):
            return None
        lacks_cache = protocol_of(self.broker.uri) == AMQP and not self.name.startswith("Leveret")
        return load.counterpart if load.needs_cache and lacks_cache else load


def protocol_of(uri: str) -> str:
    scheme = uri.partition(":")[0]
    return {"amqps": AMQP, "mqtts": MQTT, "redis": VALKEY}.get(scheme, scheme)


def identify(broker: Broker) -> Peer:
    """Only Valkey says whether it syncs. NATS and Mosquitto are taken to have their default, which is not to."""
    report = run_once(Load(f"a first message to {broker.uri}", perf("latency --messages 1")), broker, 1)
    name = report["broker"]
    if protocol_of(broker.uri) == MQTT:
        # An MQTT broker does not give its name.
        name = pathlib.Path(f"/proc/{broker.pid}/comm").read_text().strip().capitalize()
    if name.startswith("Leveret") or report.get("syncs"):
        return Peer(broker, name, "yes")
    return Peer(broker, name, "keeps none" if protocol_of(broker.uri) == AMQP else "no")
