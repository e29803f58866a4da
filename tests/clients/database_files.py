"""Finds its way in RocksDB's files, so that a test can damage a chosen part."""
import struct

BLOCK = 32768
HEADER = 7
PAGE = 4096


def files(data, pattern):
    """Oldest first."""
    return sorted((data / "db").glob(pattern))


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def records(log):
    """The start and end of each record in a log or a manifest."""
    content, found, offset = log.read_bytes(), [], 0
    while offset < len(content):
        size, kind = struct.unpack_from("<HB", content, offset + 4)
        if kind in (1, 2):
            start = offset
        offset += HEADER + size
        if kind in (1, 4):
            found.append((start, offset))
        if -offset % BLOCK < HEADER:
            offset += -offset % BLOCK
    return found


def record_with(log, text):
    content = log.read_bytes()
    return next((start, end) for start, end in records(log) if text in content[start:end])


def overwrite(file, start, end, byte=0):
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(bytes([byte]) * (end - start))


def flip(file, offset, mask=0x55):
    overwrite(file, offset, offset + 1, file.read_bytes()[offset] ^ mask)
