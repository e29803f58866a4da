"""Finds the addresses by which a test can come from somewhere other than loopback."""
import fcntl
import socket
import struct

SIOCGIFADDR = 0x8915


def find_own_addresses():
    """This machine's IPv4 addresses, but for loopback."""
    addresses = []
    with socket.socket() as probe:
        for _, interface in socket.if_nameindex():
            try:
                answer = fcntl.ioctl(probe, SIOCGIFADDR, struct.pack("40s", interface.encode()))
            except OSError:
                continue
            addresses.append(socket.inet_ntoa(answer[20:24]))
    return [address for address in addresses if not address.startswith("127.")]
