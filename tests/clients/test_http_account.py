"""What users may see and change of their own accounts."""
import signal

import pika

from http_api import EVERYTHING, Api, path


def test_a_user_sees_their_own_permissions_in_each_host_that_they_can_see(api):
    api.put("vhosts", "shop")
    rights = {"configure": "", "write": r"^amq\.default$", "read": "^jobs$"}
    in_shop = {"name": "shop", "permissions": {"user": "ann", "vhost": "shop"} | rights,
               "default_exchange_rights": {"configure": False, "write": True, "read": False}}
    assert api.add_user("ann", "management", rights, "shop").get("whoami", "vhosts") == [in_shop]
    assert api.add_user("ann", "administrator").get("whoami", "vhosts") == [
        {"name": "/", "permissions": None, "default_exchange_rights": dict.fromkeys(rights, False)}, in_shop]


def test_a_new_password_is_stored_and_changes_nothing_else(broker, api):
    ann = api.add_user("ann", "management", EVERYTHING)
    ann.put("whoami", "password", password="nëw", tags="administrator", name="guest")
    assert ann.request("GET", "/api/whoami").status == 401
    broker.restart(signal.SIGKILL)
    assert Api(broker, "ann", "nëw").get("whoami")["tags"] == ["management"]
    assert api.get("whoami")["name"] == "guest"
    broker.connect(credentials=pika.PlainCredentials("ann", "nëw")).channel().queue_declare("jobs")


def test_a_password_that_would_lock_the_user_out_is_refused(api):
    for body in {}, {"password": ""}, {"password": None}, {"password": ["new"]}, {"password_hash": ""}:
        assert api.request("PUT", path("whoami", "password"), body).status == 400
    assert api.get("whoami")["name"] == "guest"
