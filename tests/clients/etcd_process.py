"""Starts and stops a real etcd of one member, on free ports."""
import base64
import http.client
import json
import os
import shutil
import subprocess

from reserved_port import ReservedPort
from unpacked import unpacked
from waiting import wait_until


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Etcd:
    """Serves HTTPS if `tls` is the SSLContext with which to reach it. `arguments` must then name its certificate."""

    def __init__(self, folder, arguments=(), tls=None):
        folder.mkdir(parents=True)
        self.data, self.log_file, self.tls = folder / "data", folder / "log", tls
        self._ports = ReservedPort(), ReservedPort()
        self.port = self._ports[0].number
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        peer_url = f"http://127.0.0.1:{self._ports[1].number}"
        # With its default timing, etcd is slower to start and grants no lease under 2 s.
        self.command = [unpacked("etcd"), "--data-dir", self.data, "--heartbeat-interval=10", "--election-timeout=100",
                        "--listen-client-urls", self.url, "--advertise-client-urls", self.url,
                        "--listen-peer-urls", peer_url, "--initial-advertise-peer-urls", peer_url,
                        "--initial-cluster", f"default={peer_url}", *map(str, arguments)]
        self.start()

    def start(self):
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("ETCD_", "NOTIFY_"))}
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=environment)
        try:
            wait_until(self._is_serving, "etcd serves")
        except BaseException:
            self.kill()
            raise

    def _is_serving(self):
        assert self.process.poll() is None, self.log_file.read_text()
        try:
            return self.call("maintenance/status").get("leader")
        except (OSError, http.client.HTTPException):
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def lose_data(self):
        self.kill()
        shutil.rmtree(self.data)
        self.start()

    def close(self):
        self.kill()
        for port in self._ports:
            port.close()

    def call(self, method, **fields):
        """The answer of the JSON gateway, which has "error" if the call failed."""
        if self.tls:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request("POST", f"/v3/{method}", json.dumps(fields))
            return json.loads(connection.getresponse().read())
        finally:
            connection.close()

    def entries(self, prefix):
        """By key, with each value decoded."""
        found = self.call("kv/range", key=encoded(prefix), range_end=encoded(prefix + "\x7f")).get("kvs", [])
        return {base64.b64decode(entry["key"]).decode(): entry | {"value": base64.b64decode(entry.get("value", ""))}
                for entry in found}
