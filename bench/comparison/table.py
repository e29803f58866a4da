"""Markdown tables."""
from .measure import Samples

SYNCS_ROW = "Syncs a last value before it answers"


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def rate_text(samples: Samples) -> str:
    return f"{rounded(samples.median)}{samples.load.unit} ±{samples.spread:.0%}"


def beside_text(own: Samples, other: Samples) -> str:
    """The ratio is how many times as fast Leveret is, whether the figures are rates or times."""
    ratio = own.median / other.median if own.load.unit == "/s" else other.median / own.median
    return f"{rate_text(other)} (**{rounded(ratio) if ratio >= 10 else f'{ratio:.2g}'} ×**)"


def processor_text(samples: Samples) -> str:
    return f"{rounded(samples.broker_microseconds)} µs"


def row(*cells: str) -> str:
    line = "| " + " | ".join(cells) + " |"
    print(line, flush=True)
    return line


def heading(*titles: str) -> list[str]:
    return [row(*titles), row("---", *["--:"] * (len(titles) - 1))]
