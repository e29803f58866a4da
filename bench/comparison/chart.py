"""The README's chart. Its colours read on a light page and a dark one."""
from xml.etree import ElementTree

WIDTH, ROW, LEFT, LONGEST = 720, 30, 90, 450


def bar_chart(bars: dict[str, tuple[float, str]]) -> str:
    """`bars` gives each load's ratio, and Leveret's rate as text."""
    height = ROW * (len(bars) + 1) + 10
    chart = ElementTree.Element("svg", {
        "xmlns": "http://www.w3.org/2000/svg", "width": str(WIDTH), "height": str(height),
        "viewBox": f"0 0 {WIDTH} {height}", "font-family": "sans-serif", "font-size": "14", "fill": "#768390"})

    def add(tag: str, text: str = "", **attributes: float | str) -> None:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        ElementTree.SubElement(chart, tag, named).text = text

    add("text", "Messages a second, as a multiple of RabbitMQ's in the same run", x=LEFT, y=20)
    highest = max(ratio for ratio, _ in bars.values())
    for position, (name, (ratio, rate)) in enumerate(bars.items(), start=1):
        top, length = ROW * position + 6, round(LONGEST * ratio / highest)
        add("text", name, x=LEFT - 10, y=top + 16, text_anchor="end")
        add("rect", x=LEFT, y=top, width=length, height=22, rx=3, fill="#2f9e6e")
        add("text", f"{ratio:.0f} ×", x=LEFT + length + 8, y=top + 16, font_weight="bold")
        add("text", rate, x=LEFT + length + 62, y=top + 16)
    return ElementTree.tostring(chart, encoding="unicode") + "\n"
