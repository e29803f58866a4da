"""Checks a page of the console for accessibility, with axe-core."""
from broker_process import ROOT


def _violations(console, **options):
    if not console.run("return 'axe' in window"):
        console.driver.execute_script((ROOT / "tests/clients/node/node_modules/axe-core/axe.min.js").read_text())
    return console.run(r"""return axe.run({preload: false, resultTypes: ["violations"], ...arguments[0]})
        .then(({violations}) => violations.filter(({impact}) => ["serious", "critical"].includes(impact))
            .flatMap(({id, nodes}) => nodes.map(({html, failureSummary}) =>
                `${id}: ${html}: ${failureSummary}`.replace(/\s+/g, " "))))""", options)


def serious_violations(console):
    """A line for each, in the light scheme and the dark. Only colours differ between those."""
    found = _violations(console)
    with console.in_the_dark():
        return found + [f"dark {one}" for one in _violations(console, runOnly=["color-contrast", "link-in-text-block"])]
