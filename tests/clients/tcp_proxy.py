"""A TCP proxy on loopback that can fail as a network does."""
import contextlib
import enum
import math
import os
import pathlib
import socket
import threading


class Fault(enum.Enum):
    CUT = "connections are closed, and so are new ones"
    BLACK_HOLE = "connections stay open and nothing crosses; what was sent arrives after the healing"


def socket_inode(local_port, remote_port):
    for line in pathlib.Path("/proc/net/tcp").read_text().splitlines()[1:]:
        _, local, remote, *rest = line.split()
        if local.endswith(f":{local_port:04X}") and remote.endswith(f":{remote_port:04X}"):
            return rest[6]
    return None


def has_socket(pid, inode):
    with contextlib.suppress(OSError):
        for descriptor in pathlib.Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                if os.readlink(descriptor) == f"socket:[{inode}]":
                    return True
    return False


class Link:
    """One connection through the proxy."""

    def __init__(self, client, client_port):
        self.client, self.client_port, self.server = client, client_port, socket.socket()
        self.fault = None
        for end in self.client, self.server:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def shut_down(self):
        for end in self.client, self.server:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Forwards `port` to `target_port`. If `streams` is set to a list, it gains the bytes of each direction of each
    later connection."""

    def __init__(self, target_port):
        self.target_port, self.streams = target_port, None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._changed = threading.Condition()
        self._links, self._fault, self._only_from = set(), None, None
        self._bytes_left = math.inf
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def fail(self, fault, only_from=None):
        """Replaces any earlier fault. `only_from` is the id of the one process whose connections are to suffer it."""
        with self._changed:
            self._fault, self._only_from = fault, only_from
            for link in self._links:
                self._apply_fault(link)
            self._changed.notify_all()

    def stall_after(self, byte_count):
        """Becomes a black hole once about this many more bytes have crossed, unless it is healed first."""
        with self._changed:
            self._bytes_left = byte_count

    def heal(self):
        self.stall_after(math.inf)
        self.fail(None)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.fail(Fault.CUT)

    def _apply_fault(self, link):
        if link.fault is Fault.CUT:
            return
        # Every process connects from the same address, so only the kernel can tell whose a connection is.
        is_spared = self._only_from and not has_socket(self._only_from, socket_inode(link.client_port, self.port))
        link.fault = None if is_spared else self._fault
        if link.fault is Fault.CUT:
            link.shut_down()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, (_, client_port) = self._listener.accept()
                link = Link(client, client_port)
                with self._changed:
                    self._links.add(link)
                    self._apply_fault(link)
                threading.Thread(target=self._serve, args=[link], daemon=True).start()

    def _may_cross(self, link):
        """Waits while the link is a black hole."""
        with self._changed:
            self._changed.wait_for(lambda: link.fault is not Fault.BLACK_HOLE)
            return link.fault is None

    def _count(self, byte_count):
        with self._changed:
            self._bytes_left -= byte_count
            if self._bytes_left <= 0:
                self._bytes_left = math.inf
                self.fail(Fault.BLACK_HOLE)

    def _serve(self, link):
        with link.client, link.server:
            if self._may_cross(link) and link.server.connect_ex(("127.0.0.1", self.target_port)) == 0:
                answers = threading.Thread(target=self._forward, args=[link, link.server, link.client], daemon=True)
                answers.start()
                self._forward(link, link.client, link.server)
                answers.join()
            with self._changed:
                self._links.remove(link)

    def _forward(self, link, source, destination):
        stream = None if self.streams is None else bytearray()
        if stream is not None:
            self.streams.append(stream)
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 18)) and self._may_cross(link):
                if stream is not None:
                    stream += data
                destination.sendall(data)
                self._count(len(data))
        # A black hole hides the end of a connection too.
        self._may_cross(link)
        link.shut_down()
