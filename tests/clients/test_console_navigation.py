"""The console's addresses, and working it by keyboard."""
import pytest
from selenium.webdriver.common.keys import Keys

from broker_process import drain
from browser import FIRST_COLUMN
from console_scene import fill, park

pytest_plugins = ["console_fixtures"]

NAMES = [f"jobs.{number:03}" for number in range(120)]


@pytest.fixture
def crowded(console, api):
    api.post("definitions", "/", queues=[{"name": name} for name in [*NAMES, "mail"]])
    return console


def tab_to(console, selector, text):
    for _ in range(60):
        console.type_keys(Keys.TAB)
        if console.texts(f"{selector}:focus") == [text]:
            return
    raise AssertionError(f"the Tab key does not reach {text}")


def test_a_filtered_sorted_and_paged_list_survives_going_back_and_a_reload(crowded):
    second_page = NAMES[::-1][50:100]
    crowded.go("queues")
    crowded.filter("jobs")
    crowded.expect_among(".pager", "120 found")
    crowded.press("Name")
    crowded.press("Name")
    crowded.expect(FIRST_COLUMN, *NAMES[::-1][:50])
    crowded.press("Next")
    crowded.follow(second_page[-1])
    crowded.expect("h1", second_page[-1])
    crowded.driver.back()
    crowded.expect(FIRST_COLUMN, *second_page)
    crowded.expect_focus("a", second_page[-1])
    assert crowded.is_in_view("a:focus")
    crowded.reload()
    crowded.expect(FIRST_COLUMN, *second_page)
    crowded.expect_values(filter="jobs")
    crowded.expect("th[aria-sort=descending]", "Name")


def test_a_page_that_is_turned_just_after_typing_stays_turned(crowded):
    crowded.go("queues")
    crowded.expect_among(".pager", "1 of 3")
    # Timers fire in order, so the last of these ends after the filter's pause.
    crowded.run("""const [filter] = shown("[name=filter]");
        filter.value = "jobs";
        filter.dispatchEvent(new Event("input"));
        shown("[data-key=Next]")[0].click();
        return new Promise((done) => setTimeout(done, 300))""")
    crowded.refresh()
    crowded.expect_among(".pager", "120 found", "2 of 3")


def test_a_reload_keeps_the_virtual_host_of_its_own_tab(console, api):
    api.put("vhosts", "shop")
    console.go("queues")
    console.run("localStorage.setItem('leveret-vhost', 'shop')")
    console.reload()
    console.expect("h1", "Queues")
    console.expect_values(**{"picked-vhost": ""})


def test_numbers_sort_largest_first_and_a_page_that_is_gone_gives_the_last(crowded, api):
    api.publish("", "jobs.077", "deepest")
    crowded.go("queues", page=9, sort="name")
    crowded.expect(FIRST_COLUMN, *NAMES[100:], "mail")
    crowded.press("Ready")
    crowded.expect(f"tr:first-child > {FIRST_COLUMN}", "jobs.077")


def test_the_focus_survives_a_change_of_page_a_refresh_and_a_submit(console, api, channel):
    fill(channel, "jobs")
    console.find("nav a", "Queues").send_keys(Keys.ENTER)
    console.expect_focus("h1", "Queues")
    console.expect(FIRST_COLUMN, "jobs")
    tab_to(console, "a", "jobs")
    fill(channel, "another", "job")
    console.refresh()
    console.expect(FIRST_COLUMN, "another", "jobs")
    console.expect_focus("a", "jobs")

    tab_to(console, "summary", "Add a queue")
    console.type_keys(Keys.ENTER, Keys.TAB, "ma")
    console.refresh()
    console.type_keys("il", Keys.ENTER)
    console.expect(FIRST_COLUMN, "another", "jobs", "mail")
    console.expect_focus("[name=name]")
    assert api.get("queues", "/", "mail")["durable"]


def test_a_question_starts_on_the_safe_answer_and_gives_the_focus_back(console, channel):
    park(channel, "first", "second")
    console.go("failed")
    console.find("button", "Discard", row="first").send_keys(Keys.ENTER)
    console.expect_focus("dialog button", "Cancel")
    console.type_keys(Keys.ESCAPE)
    console.expect_focus("article button:not([aria-disabled])", "Discard")
    console.type_keys(Keys.ENTER)
    console.expect_focus("dialog button", "Cancel")
    console.type_keys(Keys.TAB, Keys.ENTER)
    console.expect("article > pre", "second")
    # One more Enter then only opens the next job, and does not act on it.
    console.expect_focus("article button", "Open")
    assert drain(channel, "parked") == [b"second"]


def test_a_box_of_the_topology_is_chosen_by_keyboard_and_keeps_the_focus(console, channel):
    fill(channel, "jobs", "job")
    console.go("topology")
    console.expect(".box .name", "jobs")
    tab_to(console, ".box", "jobs1 ready")
    console.type_keys(Keys.ENTER)
    console.expect("article > pre", "job")
    fill(channel, "another")
    console.refresh()
    console.expect_among(".box", "another")
    console.expect_focus(".box", "jobs")


def test_the_menu_of_a_phone_opens_leads_to_a_page_and_closes(console):
    with console.on_a_phone():
        console.expect("nav a")
        console.press("Menu")
        console.expect_focus("nav a", "Overview")
        console.type_keys(Keys.ESCAPE)
        console.expect_focus("button", "Menu")
        console.press("Menu")
        console.click("nav a", "Exchanges")
        console.expect_focus("h1", "Exchanges")
        console.expect("nav a")
