"""tools/check-layers passes the repository, and fails an include that points the wrong way."""
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def check(root):
    return subprocess.run([ROOT / "tools/check-layers", root], capture_output=True, text=True)


def check_one_file(folder, path, text):
    (folder / path).parent.mkdir(parents=True)
    (folder / path).write_text(text)
    return check(folder)


def test_the_repository_passes():
    result = check(ROOT)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("path, included", [
    ("server/queues/queue.h", '"server/broker/broker.h"'),
    ("server/exchanges/last_value/exchange.cpp", '"server/queues/queue.h"'),
    ("server/base/log.cpp", "<server/message/message.h>"),
    ("server/paging/page.h", '"server/paging/../broker/broker.h"'),
    ("server/http/call.h", '"server/amqp/connection.h"'),
    ("server/amqp/channel.h", '"server/http/call.h"'),
    ("storage/store.h", '"protocol/frame.h"'),
    ("server/net/server.cpp", '"tests/support/wire.h"'),
])
def test_an_upward_or_sideways_include_is_named(tmp_path, path, included):
    result = check_one_file(tmp_path, path, f'#include "common/version.h"\n#include {included}\n')
    assert result.returncode == 1
    assert result.stderr.startswith(f"{path}:2: ") and result.stderr.endswith(f"may not include {included[1:-1]}\n")


def test_a_folder_that_has_no_layer_is_named(tmp_path):
    result = check_one_file(tmp_path, "server/misc/things.h", "")
    assert result.returncode == 1 and "server/misc/things.h: it is in no layer" in result.stderr
