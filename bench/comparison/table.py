"""Markdown tables."""
from .measure import Samples


def rate_text(samples: Samples) -> str:
    return f"{float(f'{samples.median:.3g}'):,.0f}{samples.unit} ±{samples.spread:.0%}"


def processor_text(samples: Samples) -> str:
    return f"{float(f'{samples.broker_microseconds:.3g}'):,g} µs"


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(*titles: str) -> None:
    row(*titles)
    row("---", *["--:"] * (len(titles) - 1))
