"""Users, their permissions and one's own password, in the console."""
from browser import FIRST_COLUMN
from console_scene import closing_words, fill, hold
from http_api import EVERYTHING, Api, path

pytest_plugins = ["console_fixtures"]


def can_log_in(broker, user, password):
    return Api(broker, user, password).request("GET", path("whoami")).status == 200


def test_a_user_is_added_with_real_tags_limited_and_deleted(console, broker, api):
    console.go("users")
    console.fill("Add user", name="ann", password="secret", monitoring=True, policymaker=True)
    assert console.texts("fieldset b") == ["management", "policymaker", "monitoring", "administrator", "impersonator"]
    console.submit("Add user")
    console.expect("h1", "ann")
    assert sorted(Api(broker, "ann", "secret").get("whoami")["tags"]) == ["monitoring", "policymaker"]
    console.submit("Set limit", limit="max-channels", value="7")
    console.expect_column("At most", "no limit", "7")
    assert api.get("user-limits", "ann")[0]["value"] == {"max-channels": 7}
    console.press("Delete")
    console.answer("Delete", "Delete user “ann”?")
    console.expect(FIRST_COLUMN, "guest")
    assert not can_log_in(broker, "ann", "secret")


def test_a_name_with_a_colon_is_refused_a_tag_that_it_could_not_use(console):
    console.go("users")
    console.submit("Add user", name="a:b", password="secret", management=True)
    console.expect_error_beside("name", "cannot log in")


def test_adding_a_name_that_exists_asks_first(console, broker, api):
    api.add_user("ann", "management, admin")
    console.go("users")
    console.expect_among("td .warning", "admin (no effect)")
    console.submit("Add user", name="ann", password="other", monitoring=True)
    console.answer("Cancel", "The user “ann” exists", "password is replaced")
    console.submit("Add user")
    console.expect_among("dialog", "to monitoring")
    assert can_log_in(broker, "ann", "ann")
    console.answer("Change user")
    console.expect_done("Changed user “ann”.")
    assert Api(broker, "ann", "other").get("whoami")["tags"] == ["monitoring"]


def test_the_only_administrator_cannot_lose_the_tag_or_be_deleted(console, api):
    console.go("users", "guest")
    console.refresh()
    console.submit("Save user", administrator=False, management=True)
    console.expect_error_beside("administrator", "only administrator")
    console.press("Delete")
    console.expect_failed("only administrator")
    assert api.get("whoami")["tags"] == ["administrator"]

    api.add_user("ann", "administrator")
    console.submit("Save user")
    console.answer("Give it up", "Give up your administrator tag?")
    console.expect("main .note", "Your tags do not allow this page.")
    assert api.get("whoami")["tags"] == ["management"]


def test_saving_a_user_changes_only_what_was_touched(console, broker, api):
    api.add_user("ann", "management")
    console.go("users", "ann")
    console.refresh()
    console.fill("Save user", monitoring=True)
    api.put("users", "ann", password="meanwhile", tags="management, policymaker")
    console.submit("Save user")
    console.expect_done("The password is unchanged.")
    assert Api(broker, "ann", "meanwhile").get("whoami")["tags"] == ["management", "policymaker", "monitoring"]

    console.go("users", "guest")
    console.submit("Save user", password="changed")
    console.expect_done("Tags: administrator. The password is changed.")
    assert can_log_in(broker, "guest", "changed")
    console.go("users")
    console.expect(FIRST_COLUMN, "ann", "guest")


def test_a_user_changes_their_own_password_and_stays_logged_in(visitor, broker, api):
    api.add_user("ann", "management", EVERYTHING)
    visitor.log_in("ann")
    visitor.submit("Change password", present="wrong", password="né", again="no")
    visitor.expect_error_beside("present", "not your present password")
    visitor.submit("Change password", present="ann")
    visitor.expect_error_beside("again", "differ")
    assert can_log_in(broker, "ann", "ann")
    visitor.submit("Change password", again="né")
    visitor.expect_done("Your password is changed.")
    assert Api(broker, "ann", "né").get("whoami")["tags"] == ["management"]
    visitor.reload()
    visitor.expect(".account a", "ann")


def test_permissions_for_an_unknown_user_or_with_a_bad_pattern_are_refused_beside_the_field(console, api):
    api.add_user("ann", "")
    console.go("permissions")
    console.submit("Set permissions", user="nobody", read="(")
    console.expect_error_beside("user", "There is no user “nobody”.")
    console.submit("Set permissions", user="ann")
    console.expect_error_beside("read")
    assert console.texts(".outcome p") == []
    assert [grant["user"] for grant in api.get("permissions")] == ["guest"]


def test_changing_one_permission_keeps_the_others(console, api):
    narrow = {"configure": "", "write": "^orders$", "read": "^jobs$"}
    api.put("vhosts", "shop")
    api.add_user("ann", "", narrow, host="shop")
    console.refresh()
    console.go("permissions")
    console.press("Edit", row="ann")
    console.expect_values(user="ann", vhost="shop", **narrow)
    api.put("permissions", "shop", "ann", **narrow | {"write": "^changed meanwhile$"})
    console.submit("Set permissions", read="^logs")
    console.expect_done("Set the permissions of “ann” in virtual host “shop”.")
    assert api.get("users", "ann", "permissions") == [
        {"user": "ann", "vhost": "shop", "configure": "", "write": "^changed meanwhile$", "read": "^logs"}]


def test_revoking_closes_the_users_connections_there_or_says_that_they_go_on(console, broker, api, channel):
    api.put("vhosts", "shop")
    api.put("queues", "shop", "jobs")
    fill(channel, "jobs")
    api.add_user("ann", "", EVERYTHING)
    api.put("permissions", "shop", "ann", **EVERYTHING)
    for host in "/", "shop":
        api.publish("", "jobs", "job", host=host)
    at_home, in_shop = (hold(broker, "jobs", 1, "worker", "ann", host) for host in ("/", "shop"))
    console.go("users", "ann")
    console.press("Revoke", row="shop")
    console.answer("Revoke", "“ann” in virtual host “shop”", "(1 now)")
    console.expect_done("Closed 1 connection.")
    assert closing_words(in_shop)
    console.expect(FIRST_COLUMN, "/", card="Permissions")
    console.press("Revoke")
    console.answer("Revoke", "virtual host “/”", close=False)
    console.expect_done("Their open connections go on receiving.")
    assert api.get("users", "ann", "permissions") == []
    at_home.basic_qos(prefetch_count=2)


def test_topic_permissions_are_set_and_removed_one_exchange_at_a_time(console, api):
    api.add_user("ann", "", EVERYTHING)
    api.put("topic-permissions", "/", "ann", exchange="logs", write="a", read="b")
    console.go("permissions")
    console.submit("Set topic permissions", user="ann", exchange="amq.topic", write="^{username}")
    console.expect_done("on exchange “amq.topic”")
    console.press("Remove", row="logs")
    console.answer("Remove", "“ann” on exchange “logs”")
    console.expect_column("Exchange", "amq.topic")
    assert api.get("topic-permissions") == [
        {"user": "ann", "vhost": "/", "exchange": "amq.topic", "write": "^{username}", "read": ".*"}]


def test_the_patterns_that_are_shown_are_those_that_another_user_is_granted(console, api):
    narrow = {"configure": "", "write": "^ann$", "read": "^ann$"}
    api.add_user("ann", "", narrow)
    api.add_user("bob", "")
    console.go("permissions")
    console.press("Edit", row="ann")
    console.expect_values(user="ann", **narrow)
    console.submit("Set permissions", user="bob")
    console.expect_done("“bob”", "write “^ann$”")
    assert api.get("permissions", "/", "bob") == {"user": "bob", "vhost": "/"} | narrow
