"""The console's picture of a virtual host."""
import itertools
import re

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.keys import Keys

from console_scene import HOUR, back_off, dead_letters_to, fill, furnish, reject_first

pytest_plugins = ["console_fixtures"]


@pytest.fixture
def shop(console, broker, api):
    """The console at the topology of the furnished shop."""
    with furnish(broker, api):
        console.go("topology", "/")
        console.expect_among(".box", "orders")
        yield console


def expect_boxes(console, selector, *names):
    console.wait(lambda: sorted(console.texts(f"{selector} .name")), sorted(names).__eq__, f"{selector} to be {names}")


def box(name):
    return f".box[data-key$=':{name}']"


def places(console, selector):
    """The left, top, right and bottom of each match."""
    return console.run("""return shown(arguments[0]).map((element) => element.getBoundingClientRect())
        .map(({left, top, right, bottom}) => [left, top, right, bottom])""", selector)


def overlap(one, other):
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def test_a_queue_is_marked_only_while_it_holds_failed_jobs(console, channel):
    fill(channel, "work", **dead_letters_to("", "wait"))
    fill(channel, "wait", **dead_letters_to("", "work"), **{"x-message-ttl": HOUR})
    console.go("topology")
    console.wait(lambda: sorted(console.texts(".dead-letter text")), ["after 1 h", "dead letters"].__eq__)
    assert console.texts(".box.retrying, .box.parked") == []

    channel.basic_publish("", "work", "job")
    reject_first(channel, "work")
    back_off(channel, "welcome")
    console.refresh()
    expect_boxes(console, ".box.retrying", "wait", "emails")
    console.expect_among(box("wait"), "1 retrying")
    assert console.texts(".box.parked") == []


def test_like_queues_are_folded_until_clicked(shop):
    shop.expect(".box.fold text", "warehouse.*", "6 queues · 6 ready")
    shop.click(".box.fold")
    expect_boxes(shop, ".box", "orders", *(f"warehouse.{number}" for number in range(1, 7)))
    shop.press("Show everything")
    expect_boxes(shop, ".box.fold", "warehouse.*")


def test_a_search_and_a_focus_draw_only_the_neighbours(shop):
    shop.choose("search", "PRICE-B")
    expect_boxes(shop, ".box", "prices", "price-board")
    expect_boxes(shop, ".box.found", "price-board")
    shop.choose("search", "")
    expect_boxes(shop, ".box.parked", "parked")
    shop.click(box("shipping"))
    shop.press("Focus on it")
    expect_boxes(shop, ".box", "orders", "shipping", "parked")
    shop.reload()
    expect_boxes(shop, ".box", "orders", "shipping", "parked")
    expect_boxes(shop, ".box.chosen", "shipping")


def test_a_routing_key_lights_its_way_and_publishes_nothing(shop, api):
    before = api.get("queues", columns="name,messages")
    shop.choose("key", "order.paid")
    expect_boxes(shop, ".box.lit", "orders", "shipping", "emails", "ledger")
    assert sorted(shop.texts(".line.lit text:not(.rate)")) == ["#", "order.*", "order.paid"]
    shop.expect_among(".story p", "From “orders”, it reaches", "“shipping”")
    shop.choose("from", "retry")
    expect_boxes(shop, ".box.lit", "retry")
    shop.expect_among(".story p", "From “retry”, it is ")
    assert api.get("queues", columns="name,messages") == before


def test_a_keys_way_takes_an_alternate_exchange_and_follows_a_changed_binding(console, channel):
    channel.exchange_declare("orders", "topic", arguments={"alternate-exchange": "amq.fanout"})
    for name, exchange in ("jobs", "orders"), ("strays", "amq.fanout"):
        fill(channel, name)
        channel.queue_bind(name, exchange, "old.*")
    console.go("topology", "/", key="new.x")
    console.expect_among(".story p", "it reaches “strays”")
    channel.queue_unbind("jobs", "orders", "old.*")
    channel.queue_bind("jobs", "orders", "new.*")
    console.expect_among(".story p", "it reaches “jobs”")


def test_a_line_shows_its_rate_only_if_messages_take_it(console, channel):
    for name in "busy", "idle":
        fill(channel, name)
        channel.queue_bind(name, "amq.direct", name)
    console.go("topology")

    def publish_and_look():
        channel.basic_publish("amq.direct", "busy", "job")
        console.refresh()
        return console.texts(".line:has(.rate)")

    (label,) = console.wait(publish_and_look)
    assert re.fullmatch(r"busy[\d.,]+/s", label)


def test_what_is_left_out_of_a_huge_picture_is_counted_and_found(console, api):
    names = {f"events.{number}" for number in range(171)}
    api.post("definitions", "/", exchanges=[{"name": name, "type": "fanout"} for name in names])
    console.go("topology")
    console.expect_among(".note", "11 more are left out")
    missing = min(names - set(console.texts(".name")))
    console.choose("search", missing)
    console.expect_among(".box.found .name", missing)


def test_the_picture_is_panned_and_zoomed_by_mouse_and_keyboard(shop):
    def orders():
        ((left, top, right, _),) = places(shop, f"{box('orders')} rect")
        return pytest.approx([left, top, right - left], abs=1)

    def expect_orders(holds):
        return shop.wait(lambda: orders().expected, holds)

    canvas = shop.find(".topology > svg")
    fitted = orders()
    left, top, width = fitted.expected
    ActionChains(shop.driver, duration=0).drag_and_drop_by_offset(shop.find(box("orders")), 50, 30).perform()
    expect_orders(lambda place: place == pytest.approx([left + 50, top + 30, width], abs=1))
    assert shop.texts(".box.chosen") == []
    canvas.send_keys("0", Keys.ARROW_LEFT)
    expect_orders(lambda place: place == pytest.approx([left + 60, top, width], abs=1))
    canvas.send_keys("-")
    zoomed_out = expect_orders(lambda place: place[2] < width * 0.9)
    shop.refresh()
    assert zoomed_out == orders()
    ActionChains(shop.driver).scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -150).perform()
    expect_orders(lambda place: place[2] > zoomed_out[2] * 1.1)
    shop.press("Fit")
    expect_orders(lambda place: place[2] == pytest.approx(width, abs=1))


def test_two_fingers_zoom_the_picture_by_how_far_they_spread(shop):
    def width():
        ((left, _, right, _),) = places(shop, f"{box('orders')} rect")
        return right - left

    def touch(kind, *distances):
        points = [{"id": finger, "x": left + 100 + apart, "y": top + 10} for finger, apart in enumerate(distances)]
        shop.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    shop.find(".topology > svg")
    ((left, top, _, _),) = places(shop, ".topology > svg")
    fitted = width()
    touch("touchStart", 0, 100)
    touch("touchMove", 0, 150)
    touch("touchEnd")
    shop.wait(width, lambda zoomed: zoomed == pytest.approx(1.5 * fitted, rel=0.02))
    assert shop.texts(".box.chosen") == []


def test_40_exchanges_and_100_queues_are_drawn_apart_with_whole_labels(console, api):
    # Names that differ only in numbers would be folded.
    words = ["".join(letters) for letters in itertools.product("ghjklmnpqr", repeat=2)]
    exchanges, queues = [f"events.{word}" for word in words[:40]], [f"service.{word}.incoming-work" for word in words]
    api.post("definitions", "/", exchanges=[{"name": name, "type": "topic"} for name in exchanges],
             queues=[{"name": name} for name in queues],
             bindings=[{"source": exchanges[number * step % 40], "destination": name, "destination_type": "queue",
                        "routing_key": f"{words[number]}.#"} for number, name in enumerate(queues) for step in (1, 7)])
    console.go("topology")
    expect_boxes(console, ".box", *exchanges, *queues)
    boxes = places(console, ".box rect")
    assert not any(overlap(*pair) for pair in itertools.combinations(boxes, 2))
    assert not any(overlap(*pair) for pair in itertools.product(boxes, places(console, ".line text")))
    assert all(frame[0] < name[0] and name[2] < frame[2] for frame, name in zip(boxes, places(console, ".box .name")))

    console.choose("key", f"{words[43]}.created")
    expect_boxes(console, ".box", exchanges[3], exchanges[21], queues[43])
    assert console.is_in_view(box(queues[43]))


def test_a_tangle_opens_on_its_busiest_exchange_and_can_be_shown_whole(console, api):
    words = ["".join(letters) for letters in itertools.product("ghjklmn", repeat=2)]
    api.post("definitions", "/", exchanges=[{"name": name, "type": "topic"} for name in words],
             queues=[{"name": name, "arguments": dead_letters_to("amq.fanout", "")} for name in words],
             bindings=[{"source": source, "destination": name, "destination_type": "queue", "routing_key": "#"}
                       for source, name in [*zip(words, words), ("hh", "gg")]])
    console.go("topology")
    expect_boxes(console, ".box", "hh", "hh", "gg", "amq.fanout")
    console.expect_among(".note", "99 queues and exchanges, too many to read at once")
    console.press("Show everything")
    expect_boxes(console, ".box", *words, *words, "amq.fanout")
    console.press("Fit")
    assert console.is_in_view(box("nn"))
