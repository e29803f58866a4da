"""Starts and stops the real broker, on free ports."""
import os
import pathlib
import queue
import re
import signal
import subprocess
import threading

import amqp
import pika

ROOT = pathlib.Path(__file__).resolve().parents[2]
FREE_PORTS = ["--amqp-port", "0", "--http-port", "0"]
EVERY_BROKERS_VARIABLES = {}


def clean_environment(variables=None):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("LEVERET_", "NOTIFY_"))}
    return inherited | EVERY_BROKERS_VARIABLES | (variables or {})


class Broker:
    def __init__(self, program, arguments, variables=None, **popen_options):
        self.command = [program, *map(str, arguments)]
        self.environment, self.popen_options = clean_environment(variables), popen_options
        self.start()

    def start(self, **variables):
        self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                                        env=self.environment | variables, **self.popen_options)
        self.log = []
        self._lines = queue.Queue()
        self._disk_commands = queue.Queue()
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        listening = self.wait_for_log(r"listening for .*")[0]
        ports = {protocol: int(port) for protocol, port in re.findall(r"(\w+) on \S+:(\d+)", listening)}
        self.port, self.tls_port, self.http_port = ports.get("AMQP"), ports.get("AMQPS"), ports["HTTP"]
        self.https_port, self.mqtt_port, self.mqtts_port = ports.get("HTTPS"), ports.get("MQTT"), ports.get("MQTTS")
        self.uri = f"amqp://guest:guest@127.0.0.1:{self.port}"

    def _read_log(self):
        for line in self.process.stderr:
            self.log.append(line)
            # What a disk command sets off may be logged before the command is, and must not be skipped for it.
            (self._disk_commands if "disk command" in line else self._lines).put(line)
        self._lines.put(None)
        self._disk_commands.put(None)

    def wait_for_log(self, pattern):
        while (line := self._lines.get()) is not None:
            if match := re.search(pattern, line):
                return match
        raise AssertionError(f"the broker ended without logging {pattern!r}:\n{''.join(self.log)}")

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.wait()

    def tell_disk(self, command):
        """For leveret-faulty, whose commands are listed in tests/faults/main.cpp."""
        print(command, file=self.process.stdin, flush=True)
        assert self._disk_commands.get(), "".join(self.log)

    def cut_power(self):
        print("cut-power", file=self.process.stdin, flush=True)
        assert self.wait() == 0, "".join(self.log)

    def wait(self):
        status = self.process.wait()
        self.process.stdin.close()
        self._reader.join()
        self.process.stderr.close()
        return status

    def restart(self, how):
        assert self.stop(how) == (-how if how == signal.SIGKILL else 0), "".join(self.log)
        self.start()

    def connect(self, **parameters):
        return pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", self.port, **parameters))

    def connect_with_py_amqp(self, **options):
        connection = amqp.Connection(f"127.0.0.1:{self.port}", **options)
        connection.connect()
        return connection

    def channel(self, confirms=True):
        channel = self.connect().channel()
        if confirms:
            channel.confirm_delivery()
        return channel


def persistent(**properties):
    return pika.BasicProperties(delivery_mode=2, **properties)


def drain(channel, name):
    """The bodies in a queue."""
    return list(iter(lambda: channel.basic_get(name, auto_ack=True)[2], None))


def last_value(channel, exchange, key):
    name = channel.queue_declare("", exclusive=True).method.queue
    channel.queue_bind(name, exchange, key)
    return channel.basic_get(name, auto_ack=True)[2]
