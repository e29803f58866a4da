"""Starts and stops a real RabbitMQ, on free ports of the loopback address."""
import contextlib
import http.client
import os
import pathlib
import signal
import subprocess

import pika

from broker_process import ROOT
from http_api import EVERYTHING, Api
from reserved_port import ReservedPort
from waiting import wait_until


def server_script():
    """RABBITMQ_SERVER may name another installation's sbin/rabbitmq-server."""
    unpacked = ROOT / "build/unpacked/rabbitmq/usr/lib/rabbitmq/bin/rabbitmq-server"
    script = pathlib.Path(os.environ.get("RABBITMQ_SERVER") or unpacked)
    assert script.exists(), f"{script} is missing; tools/test fetches it"
    return script


def search_path(script):
    """An Erlang that was installed beside the server goes before the system's."""
    beside = [str(folder / "bin") for folder in script.absolute().parents if (folder / "bin/erl").exists()]
    return os.pathsep.join([*beside, os.environ["PATH"]])


class RabbitMq:
    """Has the user guest and the management plugin. `Api` takes it in place of a `Broker`.

    `settings` are further lines of rabbitmq.conf. A start takes seconds, so tests should share one."""

    def __init__(self, folder, plugins=(), settings=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.log_file = folder / "log"
        self._cleanup = contextlib.ExitStack()
        self.port, self.http_port, node_port, epmd_port = (self._reserve_port() for _ in range(4))
        self.uri = f"amqp://guest:guest@127.0.0.1:{self.port}"
        self.http_uri = f"http://guest:guest@127.0.0.1:{self.http_port}"
        (folder / "enabled_plugins").write_text(f"[{','.join(['rabbitmq_management', *plugins])}].\n")
        (folder / "rabbitmq.conf").write_text("\n".join([
            f"listeners.tcp.1 = 127.0.0.1:{self.port}", "management.tcp.ip = 127.0.0.1",
            f"management.tcp.port = {self.http_port}", "distribution.listener.interface = 127.0.0.1", *settings, ""]))
        script = server_script()
        self._environment = {
            "PATH": search_path(script), "HOME": str(folder), "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": "127.0.0.1", "ERL_EPMD_PORT": str(epmd_port),
            # Otherwise Erlang leaves an epmd of its own behind, and its idle schedulers spin.
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} "
                          "+sbwt none +sbwtdcpu none +sbwtdio none",
            "RABBITMQ_NODENAME": "rabbit@localhost", "RABBITMQ_DIST_PORT": str(node_port), "RABBITMQ_LOGS": "-",
        } | {f"RABBITMQ_{name}": str(folder / file) for name, file in {
            "CONFIG_FILE": "rabbitmq.conf", "ADVANCED_CONFIG_FILE": "advanced.config", "CONF_ENV_FILE": "env.conf",
            "ENABLED_PLUGINS_FILE": "enabled_plugins", "MNESIA_BASE": "data", "LOG_BASE": "logs"}.items()}
        try:
            self._run("epmd")
            self.process = self._run(script)
            wait_until(self._is_serving, "RabbitMQ serves")
        except BaseException:
            self.close()
            raise
        self.version = tuple(int(part) for part in Api(self).get("overview")["rabbitmq_version"].split(".")[:2])

    def _reserve_port(self):
        return self._cleanup.enter_context(contextlib.closing(ReservedPort())).number

    def _run(self, program):
        """The server's script starts Erlang as a child, so each program gets a process group to be killed."""
        with self.log_file.open("a") as log:
            process = subprocess.Popen([program], env=self._environment, cwd=self.log_file.parent,
                                       stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)

        def kill():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

        self._cleanup.callback(kill)
        return process

    def _is_serving(self):
        assert self.process.poll() is None, self.log_file.read_text()
        if "Server startup complete" not in self.log_file.read_text():
            return False
        try:
            self.connect().close()
            return Api(self).request("GET", "/api/overview").status == 200
        except (OSError, http.client.HTTPException, pika.exceptions.AMQPError):
            return False

    def reset(self):
        """Leaves only guest and an empty "/". Deleting a virtual host closes its connections."""
        api = Api(self)
        for vhost in api.get("vhosts"):
            api.delete("vhosts", vhost["name"])
        for user in api.get("users"):
            if user["name"] != "guest":
                api.delete("users", user["name"])
        api.put("users", "guest", password="guest", tags="administrator")
        api.put("vhosts", "/")
        api.put("permissions", "/", "guest", **EVERYTHING)

    def close(self):
        self._cleanup.close()

    def connect(self, **parameters):
        return pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", self.port, **parameters))

    def channel(self, confirms=True):
        channel = self.connect().channel()
        if confirms:
            channel.confirm_delivery()
        return channel
