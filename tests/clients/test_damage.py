"""Damage never loses a confirmed message in silence, and a torn write never stops a start."""
import shutil
import signal

import pytest

from broker_process import persistent
from database_files import BLOCK, HEADER, PAGE, files, flip, overwrite, record_with, records
from repairs import BODIES, LARGE, crash, drain_exactly, fill, refuse_and_repair, repair, unpack
from test_stored_data import SAMPLES


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def log(broker, data):
    """Of a broker that was killed once it had confirmed BODIES."""
    fill(broker)
    return crash(broker, data)


def start_after_torn_write(broker, data, log, offset):
    """A repair and a start both warn of what follows the offset."""
    warning = f"warning: {log} ends in {log.stat().st_size - offset} bytes from byte {offset} "
    report = repair(broker, data)
    assert warning in report and "found no damage" in report
    broker.start()
    assert warning in broker.log[0]


def header_of(log, number):
    start, _ = record_with(log, BODIES[number][:5])
    return start, start + HEADER


def end_of_first_block(log):
    return max(start for start, _ in records(log) if start < BLOCK), BLOCK


@pytest.mark.parametrize("place", [
    pytest.param(lambda log: header_of(log, 5), id="a header"),
    pytest.param(lambda log: header_of(log, 57), id="a header in the last block"),
    pytest.param(lambda log: header_of(log, 59), id="the last header"),
    pytest.param(lambda log: record_with(log, b"<058>"), id="a record"),
    pytest.param(lambda log: (BLOCK, 2 * BLOCK), id="a block"),
    pytest.param(end_of_first_block, id="the end of a block"),
])
def test_zeros_in_the_log_stop_the_start_and_a_repair_loses_only_what_they_cover(broker, data, log, place):
    start, end = place(log)
    content = log.read_bytes()
    spared = b"".join(content[first:last] for first, last in records(log) if last <= start or first >= end)
    overwrite(log, start, end)
    report = refuse_and_repair(broker, data, log)
    saved = drain_exactly(broker)
    assert saved == [body for body in BODIES if body[:5] in spared]
    if saved != BODIES and saved[-1] == BODIES[-1]:
        assert f"dropped {len(BODIES) - len(saved)} of the messages in queue 'q' in vhost '/'" in report


def test_a_length_that_points_past_the_end_is_not_taken_for_a_torn_write(broker, data):
    fill(broker, BODIES[:3])
    log = crash(broker, data)
    flip(log, header_of(log, 1)[0] + 5, 0x10)
    refuse_and_repair(broker, data, log)
    assert drain_exactly(broker) == [BODIES[0], BODIES[2]]


def test_a_changed_byte_in_the_last_record_is_not_taken_for_a_torn_write(broker, data):
    fill(broker, [b"first", bytes(2000)])
    log = crash(broker, data)
    flip(log, log.stat().st_size - 1000)
    refuse_and_repair(broker, data, log)
    assert drain_exactly(broker) == [b"first"]


@pytest.mark.parametrize("kept", [0, 3, HEADER, 1000, 40_000])
@pytest.mark.parametrize("beyond", [0, 50_000])
def test_a_last_record_that_turns_into_zeros_is_a_torn_write(broker, data, kept, beyond):
    fill(broker, BODIES[:3] + [LARGE])
    log = crash(broker, data)
    start, end = records(log)[-1]
    overwrite(log, start + kept, end + beyond)
    start_after_torn_write(broker, data, log, start)
    fill(broker, [b"later"])
    broker.restart(signal.SIGKILL)
    assert drain_exactly(broker) == BODIES[:3] + [b"later"]


@pytest.mark.parametrize("kept", [0, 3, HEADER, 1000])
def test_a_short_last_record_that_turns_into_zeros_is_a_torn_write(broker, data, log, kept):
    start, end = records(log)[-1]
    overwrite(log, start + kept, end)
    start_after_torn_write(broker, data, log, start)
    assert drain_exactly(broker) == BODIES[:59]


@pytest.mark.parametrize("number", [50, 58])
@pytest.mark.parametrize("kept", [HEADER, 1000])
def test_zeros_that_go_on_past_the_end_of_a_record_are_damage(broker, data, log, number, kept):
    start, _ = header_of(log, number)
    overwrite(log, start + kept, log.stat().st_size)
    assert f"{log.stat().st_size - start} bytes from byte {start}" in refuse_and_repair(broker, data, log)
    assert drain_exactly(broker) == BODIES[:number]


def test_zeros_that_leave_no_header_are_dropped_with_a_warning(broker, data, log):
    start, _ = header_of(log, 50)
    overwrite(log, start, log.stat().st_size)
    start_after_torn_write(broker, data, log, start)
    assert drain_exactly(broker) == BODIES[:50]


def cut_end(log, size=500):
    log.write_bytes(log.read_bytes()[:-size])


def spoil_body(log, start):
    flip(log, start + 1000)


def spoil_length(log, start):
    flip(log, start + 5, 0x20)


def spoil_checksum_and_length(log, start):
    flip(log, start)
    spoil_length(log, start)


def spoil_header(log, start):
    overwrite(log, start, start + HEADER)


@pytest.mark.parametrize("spoil", [spoil_body, spoil_length, spoil_checksum_and_length, spoil_header])
@pytest.mark.parametrize("spoiled, is_torn", [([2], True), ([1, 3], False), ([1, 3], True)])
def test_a_repair_keeps_every_record_between_bad_spots(broker, data, spoil, spoiled, is_torn):
    fill(broker, BODIES[:6])
    log = crash(broker, data)
    for start, _ in [header_of(log, number) for number in spoiled]:
        spoil(log, start)
    if is_torn:
        cut_end(log)
    report = refuse_and_repair(broker, data, log)
    assert ("torn write" in report) == is_torn
    assert drain_exactly(broker) == [BODIES[number] for number in range(5 if is_torn else 6) if number not in spoiled]


@pytest.mark.parametrize("is_torn", [False, True])
def test_a_wrong_length_in_the_last_whole_record_is_damage(broker, data, is_torn):
    fill(broker, BODIES[:3])
    log = crash(broker, data)
    spoil_length(log, header_of(log, 1 if is_torn else 2)[0])
    if is_torn:
        cut_end(log)
    refuse_and_repair(broker, data, log)
    assert drain_exactly(broker) == BODIES[:1 if is_torn else 2]


@pytest.mark.parametrize("size, pages, cut", [
    (20_000, [1], 0), (20_000, [2], 0), (20_000, [1, 3], 0), (20_000, [2], 500),
    (300_000, [1], 0), (300_000, [8], 0), (300_000, [3, 16, 17, 40], 0), (300_000, [3, 41], 50_000),
])
def test_a_last_record_that_lacks_earlier_pages_is_a_torn_write(broker, data, size, pages, cut):
    fill(broker, BODIES[:2] + [LARGE[:size]])
    log = crash(broker, data)
    start, _ = records(log)[-1]
    assert start // PAGE == 1
    for page in pages:
        overwrite(log, max(start, page * PAGE), (page + 1) * PAGE)
    if cut:
        cut_end(log, cut)
    start_after_torn_write(broker, data, log, start)
    assert drain_exactly(broker) == BODIES[:2]


@pytest.mark.parametrize("cut", [0, 500])
def test_a_page_of_zeros_that_hides_the_start_of_a_later_commit_is_damage(broker, data, cut):
    fill(broker, BODIES[:2] + [b"<short>", LARGE[:20_000]])
    log = crash(broker, data)
    start, end = record_with(log, b"<short>")
    assert start // PAGE == (end + HEADER) // PAGE == 1
    overwrite(log, start, 2 * PAGE)
    if cut:
        cut_end(log, cut)
    refuse_and_repair(broker, data, log)
    assert drain_exactly(broker) == BODIES[:2]


def test_a_torn_message_that_holds_a_log_is_still_a_torn_write(broker, data):
    fill(broker, [b"first"])
    fill(broker, [files(data, "*.log")[-1].read_bytes() + b"z" * 500])
    log = crash(broker, data)
    log.write_bytes(log.read_bytes()[:-400])
    broker.start()
    assert drain_exactly(broker) == [b"first"]


@pytest.fixture
def two_logs(broker, data):
    """As a crash leaves them between starting a new log and flushing the last one."""
    fill(broker, BODIES[:10])
    older = crash(broker, data)
    newer = older.with_stem(f"{int(older.stem) + 20:06}")
    content, (cut, _) = older.read_bytes(), header_of(older, 5)
    older.write_bytes(content[:cut])
    newer.write_bytes(content[cut:])
    return older, newer


def test_commits_may_go_on_in_another_log(broker, two_logs):
    broker.start()
    assert drain_exactly(broker) == BODIES[:10]


def test_an_older_log_cannot_end_in_a_torn_write(broker, data, two_logs):
    overwrite(two_logs[0], *records(two_logs[0])[-1])
    refuse_and_repair(broker, data, two_logs[0])
    assert drain_exactly(broker) == BODIES[:4] + BODIES[5:10]


def test_whole_records_that_are_gone_from_an_older_log_are_missed(broker, data, two_logs):
    older, newer = two_logs
    older.write_bytes(older.read_bytes()[:header_of(older, 3)[0]])
    assert "2 of the commits before" in refuse_and_repair(broker, data, newer)
    assert drain_exactly(broker) == BODIES[:3] + BODIES[5:10]


def test_the_first_commit_in_the_log_must_follow_the_last_in_the_tables(broker, data):
    fill(broker, BODIES[:2])
    broker.restart(signal.SIGTERM)
    fill(broker, BODIES[2:5])
    log = crash(broker, data)
    log.write_bytes(log.read_bytes()[header_of(log, 3)[0]:])
    refuse_and_repair(broker, data, log)
    assert drain_exactly(broker) == BODIES[:2] + BODIES[3:5]


def test_a_commit_that_was_written_twice_is_no_damage(faulty_broker, data):
    fill(faulty_broker, BODIES[:2])
    faulty_broker.tell_disk("fail-syncs")
    faulty_broker.channel(confirms=False).basic_publish("", "q", BODIES[2], persistent())
    faulty_broker.wait_for_log("publishers are blocked")
    faulty_broker.tell_disk("heal")
    fill(faulty_broker, BODIES[3:5])
    faulty_broker.restart(signal.SIGKILL)
    assert drain_exactly(faulty_broker) == BODIES[:5]


def test_zeros_in_a_log_of_format_1_are_found_too(broker, data):
    broker.stop()
    shutil.rmtree(data)
    unpack(SAMPLES / "format-1.tar.gz", data)
    log = files(data, "*.log")[-1]
    start, _ = record_with(log, b"brief")
    overwrite(log, start, start + HEADER)
    refuse_and_repair(broker, data, log)
    assert (data / "before-repair-1/FORMAT").exists()
    assert len(drain_exactly(broker, "orders")) == 601
