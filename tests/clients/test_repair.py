"""--repair saves all that is whole in a damaged data directory, and says what is lost."""
import random
import shutil
import signal
import subprocess

import pytest

from broker_process import FREE_PORTS, Broker, clean_environment, drain, last_value, persistent
from database_files import HEADER, files, flip, overwrite, record_with, records, snapshot
from http_api import Api
from logs import changes_of, read_stream
from refusal import refusal
from repairs import BODIES, LARGE, crash, drain_exactly, fill, refuse_and_repair, repair, unpack
from test_stored_data import SAMPLES


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def drain_lost_and_found(broker):
    api = Api(broker)
    api.put("permissions", "lost+found", "guest", configure=".*", write=".*", read=".*")
    (queue,) = api.get("queues", "lost+found")
    return drain_exactly(broker, queue["name"], "lost+found")


def guest_definitions(data):
    definitions = data.with_name("definitions.json")
    definitions.write_text('{"users": [{"name": "guest", "password": "guest", "tags": "administrator"}]}')
    return definitions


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


def test_a_streams_messages_outlive_the_part_of_a_table_that_points_to_them(broker, data):
    bodies = [b"%d" % number + b"x" * 33_000 for number in range(350)]
    channel = broker.channel()
    channel.queue_declare("events", durable=True, arguments={"x-queue-type": "stream"})
    for body in bodies:
        channel.basic_publish("", "events", body)
    broker.stop()
    (table,) = files(data, "*.sst")
    flip(table, table.stat().st_size * 3 // 4)
    report = repair(broker, data)
    assert table.name in report and "dropped" not in report
    broker.start()
    assert read_stream(broker.channel(), "events") == dict(enumerate(bodies))


def test_a_streams_large_messages_outlive_their_table_or_are_reported(broker, data):
    channel = broker.channel(False)
    channel.queue_declare("events", durable=True, arguments={"x-queue-type": "stream"})
    # One commit makes chunks that are long enough for a blob file. The second large body's last piece is too short.
    channel.tx_select()
    for body in BODIES[0], LARGE, BODIES[1], bytes(256 * 1024), BODIES[2]:
        channel.basic_publish("", "events", body)
    channel.tx_commit()
    broker.stop()
    (table,) = files(data, "*.sst")
    table.unlink()
    report = repair(broker, data)
    assert "moved 4 of the messages" in report and "dropped 1 of the messages" in report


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


def test_a_kept_message_is_counted_right_though_its_envelope_is_longer_than_a_piece_of_its_blob(broker, data):
    channel = fill(broker, [], "orders")
    channel.queue_bind("orders", "amq.fanout")
    # These keys fill a frame, and are stored twice: as a header and as an annotation.
    keys = [f"{number:0250}" for number in range(513)] + ["k" * 210]
    channel.basic_publish("amq.fanout", "k" * 255, LARGE, persistent(headers={"CC": keys}))
    assert "moved 1 of the messages" in lose_commits(broker, data, b"orders")
    assert drain_lost_and_found(broker) == [LARGE]


def fill_logs(broker):
    channel = broker.channel()
    channel.queue_declare("events", durable=True, arguments={"x-queue-type": "stream"})
    channel.exchange_declare("past", "x-lvc", durable=True, arguments={"x-lvc-history": 9})
    for body in BODIES[:3] + [LARGE] + BODIES[3:5]:
        channel.basic_publish("", "events", body)
    for body in b"<first>", b"<second>", b"<third>", b"<fourth>":
        channel.basic_publish("past", "key", body)


def test_a_stream_keeps_its_offsets_and_a_history_its_end_around_what_is_lost(broker, data):
    fill_logs(broker)
    since = {"x-lvc-since": Api(broker).get("exchanges", "/", "past", "values", "key")["revision"]}
    report = lose_commits(broker, data, b"<001>", b"<second>")
    assert "dropped 1 of the messages in the log of queue 'events'" in report
    channel = broker.channel()
    channel.basic_publish("", "events", b"next")
    assert read_stream(channel, "events") == {0: BODIES[0], 2: BODIES[2], 3: LARGE, 4: BODIES[3], 5: BODIES[4],
                                              6: b"next"}
    assert changes_of(channel, "past", "key", {"x-lvc-history": 9} | since) == ["reset", b"<third>", b"<fourth>"]


def test_a_stream_whose_queue_is_lost_is_kept_as_a_stream(broker, data):
    fill_logs(broker)
    assert "moved 6 of the messages" in lose_commits(broker, data, b"events", b"past")
    api = Api(broker)
    api.put("permissions", "lost+found", "guest", configure=".*", write=".*", read=".*")
    (queue,) = api.get("queues", "lost+found")
    found = read_stream(broker.connect(virtual_host="lost+found").channel(), queue["name"])
    assert found == dict(enumerate(BODIES[:3] + [LARGE] + BODIES[3:5]))


def test_a_lost_virtual_host_is_made_anew_for_its_queues(broker, data):
    api = Api(broker)
    api.put("vhosts", "shop")
    api.put("permissions", "shop", "guest", configure="^q$", write=".*", read=".*")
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


def test_a_repair_leaves_a_whole_directory_as_it_is(broker, data):
    fill(broker)
    fill_logs(broker)
    crash(broker, data)
    before = snapshot(data / "db")
    assert "found no damage" in repair(broker, data)
    assert snapshot(data / "db") == before
    assert sorted(path.name for path in data.iterdir()) == ["FORMAT", "db"]


def test_a_repair_that_was_interrupted_between_its_moves_is_finished(broker, data):
    fill(broker)
    crash(broker, data)
    (data / "repair.partial").mkdir()
    shutil.copy(data / "FORMAT", data / "repair.partial")
    shutil.move(data / "db", data / "repair.partial")
    assert "--repair" in refusal(broker.command[0], "--data-dir", data, cwd=data)
    repair(broker, data)
    broker.start()
    assert drain_exactly(broker) == BODIES


def test_no_repair_is_advised_for_a_db_folder_that_is_gone(broker, data):
    crash(broker, data)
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
            channel = broker.connect(virtual_host=queue["vhost"]).channel()
            if queue["type"] == "stream":
                assert len(read_stream(channel, queue["name"])) == queue["messages"]
                continue
            drain(channel, queue["name"])
            assert api.get("queues", queue["vhost"], queue["name"])["message_bytes_ready"] == 0
    finally:
        assert broker.stop() == 0, "".join(broker.log)
