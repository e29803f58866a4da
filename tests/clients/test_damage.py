"""Damage never loses a confirmed message in silence, a torn write never stops a start, and --repair saves the rest."""
import random
import shutil
import signal
import subprocess

import pytest

from broker_process import FREE_PORTS, Broker, clean_environment, drain, last_value, persistent
from database_files import BLOCK, HEADER, PAGE, files, flip, overwrite, record_with, records, snapshot
from http_api import Api
from refusal import refusal
from test_stored_data import SAMPLES

BODIES = [b"<%03d>" % number + b"x" * 2000 for number in range(60)]
LARGE = b"<large>" + b"y" * 300_000


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def unpack(sample, data):
    subprocess.run(["tar", "-xzf", sample, "--no-same-owner", "-C", data.parent], check=True)


def fill(broker, bodies=BODIES, name="q"):
    channel = broker.channel()
    channel.queue_declare(name, durable=True)
    for body in bodies:
        channel.basic_publish("", name, body, persistent())
    return channel


def crash(broker, data):
    """Returns the log."""
    broker.stop(signal.SIGKILL)
    return files(data, "*.log")[-1]


@pytest.fixture
def log(broker, data):
    """Of a broker that was killed once it had confirmed BODIES."""
    fill(broker)
    return crash(broker, data)


def repair(broker, data):
    """Returns what it logged."""
    result = subprocess.run([broker.command[0], "--repair", "--data-dir", data], env=clean_environment(),
                            capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


def refuse_and_repair(broker, data, named):
    before = snapshot(data / "db")
    line = refusal(broker.command[0], "--data-dir", data, cwd=data)
    assert named.name in line and "--repair" in line
    assert snapshot(data / "db") == before
    report = repair(broker, data)
    assert named.name in report
    assert snapshot(data / "before-repair-1/db") == before
    assert "found no damage" in repair(broker, data)
    broker.start()
    return report


def start_after_torn_write(broker, data, log, offset):
    """A repair and a start both warn of what follows the offset."""
    warning = f"warning: {log} ends in {log.stat().st_size - offset} bytes from byte {offset} "
    report = repair(broker, data)
    assert warning in report and "found no damage" in report
    broker.start()
    assert warning in broker.log[0]


def drain_exactly(broker, name="q", host="/"):
    """The bodies in a queue, whose counts must match them."""
    counted = Api(broker).get("queues", host, name)
    bodies = drain(broker.connect(virtual_host=host).channel(), name)
    assert (counted["messages"], counted["message_bytes"]) == (len(bodies), sum(map(len, bodies)))
    return bodies


def drain_lost_and_found(broker):
    api = Api(broker)
    api.put("permissions", "lost+found", "guest", configure=".*", write=".*", read=".*")
    (queue,) = api.get("queues", "lost+found")
    return drain_exactly(broker, queue["name"], "lost+found")


def guest_definitions(data):
    definitions = data.with_name("definitions.json")
    definitions.write_text('{"users": [{"name": "guest", "password": "guest", "tags": "administrator"}]}')
    return definitions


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


def zero_from_the_record_of_the_table(manifest):
    start, _ = max(records(manifest), key=lambda record: record[1] - record[0])
    overwrite(manifest, start, manifest.stat().st_size)


@pytest.mark.parametrize("pattern, harm", [
    ("MANIFEST-*", lambda file: flip(file, 20)),
    ("MANIFEST-*", lambda file: overwrite(file, records(file)[-2][0], records(file)[-2][0] + HEADER)),
    ("MANIFEST-*", zero_from_the_record_of_the_table),
    ("MANIFEST-*", lambda file: file.unlink()),
    ("CURRENT", lambda file: file.unlink()),
    ("*.sst", lambda file: overwrite(file, file.stat().st_size - 300, file.stat().st_size)),
], ids=["a changed byte", "a zeroed header", "a zeroed end", "no manifest", "no CURRENT", "a table's footer"])
def test_a_repair_needs_no_manifest_and_no_footer(broker, data, pattern, harm):
    channel = fill(broker, BODIES + [LARGE])
    channel.basic_get("q", auto_ack=True)
    broker.stop()
    file = files(data, pattern)[-1]
    harm(file)
    assert "dropped" not in refuse_and_repair(broker, data, file)
    assert drain_exactly(broker) == BODIES[1:] + [LARGE]


def test_a_repair_drops_only_the_messages_and_values_in_a_damaged_part_of_a_blob_file(broker, data):
    channel = fill(broker, BODIES[:3] + [LARGE, LARGE.upper()])
    channel.exchange_declare("cache", "x-lvc", durable=True)
    for key, body in ("a", b"old"), ("a", b"<value>" + LARGE[7:]), ("b", b"kept"):
        channel.basic_publish("cache", key, body, persistent(headers={"CC": ["c"]} if body == b"old" else {}))
    broker.stop()
    (blobs,) = files(data, "*.blob")
    for text in b"<001>", b"<large>", b"<value>":
        flip(blobs, blobs.read_bytes().index(text))
    report = repair(broker, data)
    assert blobs.name in report and "dropped 2 of the messages in queue 'q'" in report
    assert "dropped 1 of the last values in exchange 'cache'" in report
    broker.start()
    assert drain_exactly(broker) == [BODIES[0], BODIES[2], LARGE.upper()]
    assert [last_value(broker.channel(), "cache", key) for key in "abc"] == [None, b"kept", b"old"]


@pytest.mark.parametrize("offset", [0, -32], ids=["header", "footer"])
def test_a_repair_mends_a_blob_file_whose_records_are_all_whole(broker, data, offset):
    fill(broker)
    broker.stop()
    (blobs,) = files(data, "*.blob")
    flip(blobs, offset % blobs.stat().st_size)
    assert blobs.name in repair(broker, data)
    broker.start()
    assert drain_exactly(broker) == BODIES


def test_messages_whose_queue_and_states_went_with_a_block_of_a_table_are_kept(broker, data):
    fill(broker, BODIES[:3])
    broker.stop()
    (table,) = files(data, "*.sst")
    flip(table, 100)
    assert "--repair" in refusal(broker.command[0], "--data-dir", data, cwd=data)
    report = repair(broker, data)
    assert "moved 3 of the messages in a lost queue" in report and "no user is left" in report
    broker.start(LEVERET_DEFINITIONS=str(guest_definitions(data)))
    assert drain_lost_and_found(broker) == BODIES[:3]


def test_messages_outlive_the_part_of_a_table_that_points_to_them(broker, data):
    bodies = [b"%d" % number + b"x" * 40_000 for number in range(350)]
    fill(broker, bodies)
    broker.stop()
    (table,) = files(data, "*.sst")
    flip(table, table.stat().st_size * 3 // 4)
    assert table.name in repair(broker, data)
    broker.start()
    assert drain_exactly(broker) == bodies


def lose_commits(broker, data, *texts):
    """Crashes, loses the first commit that has each text, repairs and starts. Returns the report."""
    log = crash(broker, data)
    for start, end in [record_with(log, text) for text in texts]:
        overwrite(log, start, end)
    return refuse_and_repair(broker, data, log)


def test_the_messages_of_a_lost_queue_are_kept_and_its_bindings_dropped(broker, data):
    fill(broker, BODIES[:3] + [LARGE], "orders").queue_bind("orders", "amq.direct", "new")
    report = lose_commits(broker, data, b"orders")
    assert "dropped the binding 'new' from exchange 'amq.direct' in vhost '/' to queue 'orders'" in report
    assert "moved 4 of the messages" in report
    assert drain_lost_and_found(broker) == BODIES[:3] + [LARGE]


def test_a_lost_virtual_host_is_made_anew_for_its_queues(broker, data):
    api = Api(broker)
    api.put("vhosts", "shop")
    api.put("permissions", "shop", "guest", configure=".*", write=".*", read=".*")
    api.put("queues", "shop", "q", durable=True)
    api.post("bindings", "shop", "e", "amq.fanout", "q", "q")
    assert "made vhost 'shop' anew" in lose_commits(broker, data, b"shop")
    assert Api(broker).publish("amq.fanout", "", "routed", host="shop")
    assert drain_exactly(broker, "q", "shop") == [b"routed"]


def test_a_queue_whose_deletion_is_lost_gives_way_to_the_next_of_its_name(broker, data):
    channel = fill(broker, [b"old"])
    channel.queue_bind("q", "amq.fanout")
    channel.queue_delete("q")
    log = files(data, "*.log")[-1]
    deletion = records(log)[-1]
    fill(broker, [b"new"])
    overwrite(crash(broker, data), *deletion)
    assert "dropped an earlier queue 'q'" in refuse_and_repair(broker, data, log)
    assert not Api(broker).publish("amq.fanout", "", "unroutable")
    assert drain_exactly(broker) == [b"new"]


def test_a_lost_run_record_reuses_no_id_or_revision(broker, data):
    def revision_of(body):
        broker.channel().basic_publish("cache", "key", body)
        return Api(broker).get("exchanges", "/", "cache", "values", "key")["revision"]

    fill(broker, BODIES[:2]).exchange_declare("cache", "x-lvc", durable=True)
    before = revision_of(b"old")
    lose_commits(broker, data, b"R" + bytes(20))
    fill(broker, BODIES[2:4])
    fill(broker, [b"other"], "other")
    assert revision_of(b"new") > before
    broker.restart(signal.SIGTERM)
    assert (drain_exactly(broker), drain_exactly(broker, "other")) == (BODIES[:4], [b"other"])


def test_a_repair_leaves_a_whole_directory_as_it_is(broker, data, log):
    before = snapshot(data / "db")
    assert "found no damage" in repair(broker, data)
    assert snapshot(data / "db") == before
    assert sorted(path.name for path in data.iterdir()) == ["FORMAT", "db"]


def test_a_repair_that_was_interrupted_between_its_moves_is_finished(broker, data, log):
    (data / "repair.partial").mkdir()
    shutil.copy(data / "FORMAT", data / "repair.partial")
    shutil.move(data / "db", data / "repair.partial")
    assert "--repair" in refusal(broker.command[0], "--data-dir", data, cwd=data)
    repair(broker, data)
    broker.start()
    assert drain_exactly(broker) == BODIES


def test_no_repair_is_advised_for_a_db_folder_that_is_gone(broker, data, log):
    shutil.rmtree(data / "db")
    line = refusal(broker.command[0], "--data-dir", data, cwd=data)
    assert "restore a backup, or remove FORMAT" in line and "--repair" not in line
    (data / "FORMAT").unlink()
    broker.start()


def test_a_repair_needs_a_data_directory_that_is_not_in_use(broker, program, data):
    assert "is locked" in refusal(program, "--repair", "--data-dir", data, cwd=data)
    assert "cannot repair absent" in refusal(program, "--repair", "--data-dir", "absent", cwd=data)
    assert not (data / "absent").exists()


@pytest.mark.parametrize("seed", range(12))
def test_after_any_damage_a_repair_leaves_queues_that_can_be_drained(program, data, seed):
    chance = random.Random(seed)
    unpack(chance.choice(sorted(SAMPLES.iterdir())), data)
    for file in chance.sample(files(data, "[0M]*"), 2):
        size = file.stat().st_size
        start = chance.randrange(size + 1)
        overwrite(file, start, min(start + chance.choice([1, 100, 4096]), size), chance.choice([0, 255]))
    subprocess.run([program, "--repair", "--data-dir", data], env=clean_environment(), check=True)
    broker = Broker(program, ["--data-dir", data, "--definitions", guest_definitions(data), *FREE_PORTS])
    try:
        api = Api(broker)
        for queue in api.get("queues"):
            api.put("permissions", queue["vhost"], "guest", configure=".*", write=".*", read=".*")
            drain(broker.connect(virtual_host=queue["vhost"]).channel(), queue["name"])
            assert api.get("queues", queue["vhost"], queue["name"])["message_bytes_ready"] == 0
    finally:
        assert broker.stop() == 0, "".join(broker.log)
