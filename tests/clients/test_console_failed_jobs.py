"""Finding and rescuing failed jobs in the console."""
from broker_process import drain
from console_scene import HOUR, back_off, fill, park, park_after_retries

pytest_plugins = ["console_fixtures"]

JOBS = "article > pre"


def test_jobs_that_a_worker_parked_are_marked_explained_and_sent_back_to_their_work_queue(console, channel):
    park_after_retries(channel, "first", "second")
    console.go("topology")
    console.expect(".box.parked text", "given-up", "2 parked")
    assert console.texts(".box.retrying") == []
    console.expect(".line.parking text", "parked by a worker")
    console.click(".box.parked")
    console.expect("article .tag", *["rejected · in work", "2 failed attempts"] * 2)

    console.follow("Its parked jobs")
    console.expect_column("Reason", "rejected")
    console.expect_column("Failed in", "work")
    console.press("History, properties and headers", row="second")
    console.expect_among("article tr", "work", "rejected2")
    console.press("Send back", row="first")
    console.expect_done("Moved 1 message to “work”.")
    console.expect(JOBS, "second")
    assert len(console.texts("details[open]")) == 1, "a refresh leaves open what the user has opened"
    assert [drain(channel, name) for name in ("work", "wait", "given-up")] == [[b"first"], [], [b"second"]]


def test_a_double_click_sends_back_one_job_and_not_the_next(console, channel):
    park(channel, "first", "second", "third")
    console.go("failed")
    console.double_click("Send back", row="first")
    console.expect_done("Moved 1 message")
    console.expect(JOBS, "second", "third")
    console.press("Send back", row="third")
    console.expect(JOBS, "second")
    assert drain(channel, "shipping") == [b"first", b"third"]


def test_sending_back_to_a_full_queue_says_what_moved_what_stayed_and_why(console, channel):
    park(channel, "first", "second", "third", **{"x-max-length": 1, "x-overflow": "reject-publish"})
    console.go("failed")
    console.press("Send back all")
    console.answer("Send back", "Send back 3 messages?", "“parked”", "“shipping”")
    console.expect_failed("Moved 1 message.", "2 did not leave “parked”.", "full")
    console.go("queues", "/", "parked")
    console.press("Move all")
    console.answer("Move all", "Move 2 ready messages?")
    console.expect_failed("Moved 0 messages", "2 did not leave “parked”.", "full")
    assert [drain(channel, name) for name in ("shipping", "parked")] == [[b"first"], [b"second", b"third"]]


def test_a_move_warns_first_of_a_queue_that_is_not_durable_or_has_a_ttl(console, api, channel):
    park(channel, "first", "second", **{"x-message-ttl": HOUR})
    channel.queue_declare("scratch")
    console.go("failed")
    console.press("Send back", row="first")
    console.answer("Cancel", "“shipping” has a TTL", "1 h")
    console.go("queues", "/", "parked")
    console.press("Move all")
    console.answer("Move all", destination="scratch")
    console.expect_among("dialog .caution", "“scratch” is not durable")
    assert api.get("queues", "/", "parked")["messages"] == 2
    console.answer("Move anyway")
    console.expect_done("Moved 2 messages to “scratch”.")
    assert drain(channel, "scratch") == [b"first", b"second"]


def test_jobs_are_grouped_by_reason_paged_searched_and_discarded_as_found(console, channel):
    lost = [f"parcel {number:02}" for number in range(12)]
    park(channel, *lost, reason="no such address")
    park(channel, "parcel 10 again", reason="timed out")
    console.go("failed")
    console.expect_column("Reason", "any", "no such address", "timed out")
    console.expect_column("Jobs", "13", "12", "1")
    console.press("Show", row="no such address")
    console.expect_among("h2", "12 jobs")
    console.press("Next")
    console.expect(JOBS, *lost[10:])
    console.reload()
    console.expect(JOBS, *lost[10:])

    console.choose("search", "PARCEL 1")
    console.expect_column("Jobs", "3", "2", "1")
    console.press("Show", row="any")
    console.expect(JOBS, "parcel 10", "parcel 11", "parcel 10 again")
    console.press("Show", row="no such address")
    console.expect(JOBS, "parcel 10", "parcel 11")
    console.press("Discard all")
    console.answer("Discard", "Discard 2 messages?", "“parked”")
    console.expect_done("Discarded 2 messages.")
    assert drain(channel, "parked") == [body.encode() for body in [*lost[:10], "parcel 10 again"]]


def test_only_the_selected_jobs_are_sent_back_moved_or_discarded(console, channel):
    park(channel, *(f"job {letter}" for letter in "abcdef"))
    fill(channel, "review")
    console.go("failed")
    for letter in "ac":
        console.click("article input", row=f"job {letter}")
    console.refresh()
    console.expect("label.all", "2 selected")
    console.press("Send back selected")
    console.answer("Send back", "Send back 2 messages?")
    console.expect(JOBS, "job b", "job d", "job e", "job f")
    console.click("article input", row="job e")
    console.press("Move selected")
    console.answer("Move", "Move 1 message?", destination="review")
    console.expect(JOBS, "job b", "job d", "job f")
    console.click("label.all input")
    console.click("article input", row="job d")
    console.press("Discard selected")
    console.answer("Discard", "Discard 2 messages?")
    console.expect(JOBS, "job d")
    assert [drain(channel, name) for name in ("shipping", "review", "parked")] == [
        [b"job a", b"job c"], [b"job e"], [b"job d"]]


def test_a_retry_ends_the_wait_of_that_job_alone(console, api, channel):
    back_off(channel, "first", "second")
    console.go("failed")
    console.expect("td .tag", "retrying")
    console.expect_among("article .tag", "1 failed attempt")
    console.press("Retry", row="second")
    console.expect_done("Ended the wait of 1 message.")
    console.expect(JOBS, "first")
    assert drain(channel, "emails") == [b"second"]
    assert api.get("queues", "/", "emails")["messages_delayed"] == 1


def test_a_job_that_went_while_the_question_was_open_is_not_counted(console, channel):
    park(channel, "first", "second")
    console.go("failed")
    console.press("Discard", row="first")
    console.expect_among("dialog", "Discard 1 message?")
    assert channel.basic_get("parked", auto_ack=True)[2] == b"first"
    console.answer("Discard")
    console.expect_done("Discarded 0 messages. 1 was no longer in the queue.")
    assert drain(channel, "parked") == [b"second"]


def test_a_link_to_one_hosts_jobs_shows_those_whichever_host_was_picked(console, api, channel):
    park(channel, "job")
    api.put("vhosts", "shop")
    console.refresh()
    console.pick_host("shop")
    console.go("failed", host="/", queue="parked")
    console.expect(JOBS, "job")
    console.expect_values(**{"picked-vhost": "/"})


def test_a_search_keeps_the_chosen_jobs_while_any_of_them_match(console, channel):
    park_after_retries(channel, "both 1", "both 2", "only 3")
    park(channel, "both 4")
    console.go("failed")
    console.press("Show", row="shipping")
    console.expect_among("article", "both 4")
    console.choose("search", "both")
    console.refresh()
    console.wait(lambda: console.texts("article"), lambda jobs: len(jobs) == 1 and "both 4" in jobs[0])
    console.choose("search", "only")
    console.expect_among("article", "only 3")


def test_held_dead_letters_are_shown_on_the_overview_the_failed_jobs_and_their_queue(console, channel):
    park(channel, "job", **{"x-dead-letter-routing-key": "absent", "x-dead-letter-strategy": "at-least-once"})
    console.go("overview")
    console.expect_among("li", "shipping", "1 held", card="Held dead letters")
    console.go("failed")
    console.expect_among(".caution", "shipping", "holds 1 dead letter")
    console.follow("shipping")
    console.expect_figures({"Held dead letters": "1"})


def test_a_user_who_may_not_read_every_queue_is_told_that_the_list_is_partial(console, api, channel):
    park(channel, "job")
    api.put("permissions", "/", "guest", configure="", write="", read="^other$")
    console.refresh()
    console.go("failed")
    console.expect_among(".note", "Queues that you may not read are left out")
