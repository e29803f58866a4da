"""The README's chart, drawn from the text of the table of peers. Its colours read on a light page and a dark one."""
import itertools
import re
from xml.etree import ElementTree

from .table import SYNCS_ROW

TITLES = {
    "lvc-fanin": "Last values from 32 publishers",
    "lvc-subscribers": "The same, to 100 pattern subscribers",
    "lvc-conflating": "The same, to 1,000 subscribers",
    "pipe": "One publisher to one consumer",
    "topic": "Through 1,000 wildcard bindings",
    "fanout": "To 50 consumers",
    "mqtt-fanin": "Retained messages from 32 publishers",
    "mqtt-pipe": "One publisher to one subscriber",
}
SYNC_NOTES = {"yes": ", synced", "keeps none": ", not kept"}
PANEL_WIDTH, PANELS_DOWN, ROW, NAME_WIDTH, LONGEST = 410, 3, 20, 80, 170

Bar = tuple[str, float, str]  # A broker, its rate, and the bar's label.


def table_in(markdown: str) -> list[list[str]]:
    """Returns the cells of the first table of peers, without the line under its heading."""
    for is_table, lines in itertools.groupby(markdown.splitlines(), lambda line: line.startswith("|")):
        rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]
        if is_table and len(rows) > 2 and rows[2][0] == SYNCS_ROW:
            return [rows[0], *rows[2:]]
    raise RuntimeError(f"there is no table whose first row is '{SYNCS_ROW}'")


def panels_in(markdown: str) -> dict[str, list[Bar]]:
    names, syncs, *rows = table_in(markdown)
    panels: dict[str, list[Bar]] = {}
    for row in rows:
        for name, sync, cell in zip(names[1:], syncs[1:], row[1:]):
            rate = re.match(r"([\d,.]+)/s", cell)
            # The column of floors says nothing of syncs.
            if row[0] in TITLES and rate and sync:
                note = SYNC_NOTES.get(sync, "") if row[0].startswith(("lvc-", "mqtt-fanin")) else ""
                panels.setdefault(row[0], []).append((name.split()[0], float(rate[1].replace(",", "")), rate[0] + note))
    if not panels:
        raise RuntimeError("the table has none of the loads that are charted")
    return panels


def bar_chart(markdown: str) -> str:
    panels = panels_in(markdown)
    panel_height = ROW * max(map(len, panels.values())) + 40
    width = PANEL_WIDTH * -(-len(panels) // PANELS_DOWN)
    height = panel_height * min(len(panels), PANELS_DOWN)
    chart = ElementTree.Element("svg", {
        "xmlns": "http://www.w3.org/2000/svg", "width": str(width), "height": str(height),
        "viewBox": f"0 0 {width} {height}", "font-family": "sans-serif", "font-size": "13", "fill": "#768390"})

    def add(tag: str, text: str = "", **attributes: float | str) -> None:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        ElementTree.SubElement(chart, tag, named).text = text

    for number, (load, bars) in enumerate(panels.items()):
        left, top = PANEL_WIDTH * (number // PANELS_DOWN), panel_height * (number % PANELS_DOWN)
        add("text", TITLES[load], x=left + 4, y=top + 18, font_weight="bold")
        highest = max(rate for _, rate, _ in bars)
        for position, (name, rate, label) in enumerate(bars):
            x, y, length = left + NAME_WIDTH, top + 28 + ROW * position, max(1, round(LONGEST * rate / highest))
            add("text", name, x=x - 8, y=y + 12, text_anchor="end")
            add("rect", x=x, y=y, width=length, height=15, rx=2, fill="#768390" if position else "#2f9e6e")
            add("text", label, x=x + length + 6, y=y + 12)
    return ElementTree.tostring(chart, encoding="unicode") + "\n"
