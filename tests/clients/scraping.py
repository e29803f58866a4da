"""Reads a broker's metrics as Prometheus does."""
import collections
import re


def scrape_series(api, target="/metrics"):
    """The labels of every series, by the name of its metric."""
    reply = api.request("GET", target)
    assert reply.status == 200
    series = collections.defaultdict(list)
    for name, labels in re.findall(r"^(\w+)(\{.*\})? ", reply.body.decode(), re.MULTILINE):
        series[name].append(dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)))
    return dict(series)
