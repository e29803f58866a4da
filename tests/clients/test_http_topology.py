"""A virtual host in brief, for a picture."""
from console_scene import furnish
from http_api import path


def test_the_topology_agrees_with_the_full_lists(broker, api):
    with furnish(broker, api):
        api.post("bindings", "/", "e", "orders", "e", "prices", routing_key="quote.#")
        topology = api.get("topology", "/")
        for kind, figures in (("queues", ["messages_ready", "messages_delayed", "consumers"]),
                              ("exchanges", ["cached_keys"])):
            brief, full = ([[item["name"], item["type"], *(item.get(name, 0) for name in figures)] for item in items]
                           for items in (topology[kind], api.get(kind, "/")))
            assert brief == full
    assert sorted(topology["bindings"], key=str) == sorted((
        {"source": binding["source"], binding["destination_type"]: binding["destination"],
         "key": binding["routing_key"]} for binding in api.get("bindings", "/") if binding["source"]), key=str)


def test_a_queue_shows_its_effective_settings_and_no_figure_that_is_zero(api):
    api.put("queues", "/", "plain")
    api.put("queues", "/", "wait")
    api.put("policies", "/", "waiting", pattern="^wait$",
            definition={"message-ttl": 0, "dead-letter-exchange": "", "dead-letter-routing-key": "plain"})
    api.post("queues", "/", "wait", "pause")
    assert api.get("topology", "/")["queues"] == [
        {"name": "plain", "type": "classic"},
        {"name": "wait", "type": "classic", "paused": True, "message_ttl": 0, "dead_letter_exchange": "",
         "dead_letter_routing_key": "plain"}]
    assert api.request("GET", path("topology", "absent")).status == 404
