"""Works the web console in headless Chromium."""
import contextlib
import os
import shutil
import time
import urllib.parse

from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select

from reserved_port import ReservedPort
from waiting import PATIENCE_SECONDS

FLAGS = ["--headless=new", "--window-size=1280,1200", "--disable-dev-shm-usage", "--no-first-run", "--no-proxy-server",
         "--disable-background-networking", "--disable-component-update", "--disable-sync"]
PHONE_WIDTH = 390
FIRST_COLUMN = "td:first-child"
# A page that refreshes may replace or cover an element between finding and using it.
PASSING_ERRORS = (exceptions.StaleElementReferenceException, exceptions.ElementClickInterceptedException,
                  exceptions.ElementNotInteractableException, exceptions.NoSuchElementException)
# Each script begins with this. A card is named by the start of its title.
SHOWN = """const shown = (selector, card) => [...document.querySelectorAll(selector)].filter((element) =>
    element.checkVisibility()
    && (!card || element.closest(".card")?.querySelector("h2")?.textContent.startsWith(card)));
"""


def start_chromium(*addresses):
    """It can reach only 127.0.0.1 and `addresses`."""
    options = webdriver.ChromeOptions()
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    reachable = ", ".join(f"EXCLUDE {address}" for address in ("127.0.0.1", *addresses))
    options.add_argument(f"--host-resolver-rules=MAP * ~NOTFOUND, {reachable}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = shutil.which("chromedriver")
    assert driver, "chromedriver is not on the PATH"
    with contextlib.closing(ReservedPort()) as port:
        return webdriver.Chrome(service=Service(driver, port.number), options=options)


def fragment(*route, **query):
    """fragment("queues", "/", "jobs", page=2) is #/queues/%2F/jobs?page=2."""
    text = "#/" + "/".join(urllib.parse.quote(part, safe="") for part in route)
    return f"{text}?{urllib.parse.urlencode(query, quote_via=urllib.parse.quote)}" if query else text


class Console:
    def __init__(self, driver, origin):
        """Opens the page that is cheapest to draw."""
        self.driver, self.origin = driver, origin
        driver.get(origin + fragment("account"))
        self.run("performance.setResourceTimingBufferSize(100000)")

    def run(self, script, *arguments):
        """A promise that the script returns is awaited."""
        return self.driver.execute_script(SHOWN + script, *arguments)

    # Looking

    def wait(self, read, holds=bool, what="a condition"):
        """Returns the first result of `read` for which `holds` is true."""
        deadline, last = time.monotonic() + PATIENCE_SECONDS, None
        while time.monotonic() < deadline:
            try:
                if holds(last := read()):
                    return last
            except PASSING_ERRORS as error:
                last = error
            time.sleep(0.02)
        page = self.run("return document.body.innerText")
        raise AssertionError(f"gave up waiting for {what}, and last saw {last!r}, on this page:\n{page[-3000:]}")

    def texts(self, selector, card=None):
        """Of the visible elements that match."""
        return self.run("return shown(...arguments).map((element) => element.textContent)", selector, card)

    def expect(self, selector, *texts, card=None):
        """Waits until exactly these are shown."""
        self.wait(lambda: self.texts(selector, card), list(texts).__eq__, f"{selector} to show {list(texts)}")

    def expect_among(self, selector, *parts, card=None):
        """Waits until one element has all of these in its text, and returns that text."""
        def matching(texts):
            return [text for text in texts if all(part in text for part in parts)]
        return matching(self.wait(lambda: self.texts(selector, card), matching, f"{selector} to have {parts}"))[0]

    def expect_done(self, *parts):
        return self.expect_among(".outcome .done p", *parts)

    def expect_failed(self, *parts):
        return self.expect_among(".outcome .failed p", *parts)

    def expect_error_beside(self, name, *parts):
        return self.expect_among(f".field:has([name={name}][aria-invalid]) .error", *parts)

    def expect_column(self, title, *texts, card=None):
        def read():
            return self.run("""const [title, card] = arguments;
                const header = shown("th", card).find((one) => one.textContent === title);
                return [...header?.closest("table").tBodies[0].rows ?? []]
                    .map((row) => row.cells[header.cellIndex].textContent)""", title, card)
        self.wait(read, list(texts).__eq__, f"the column {title} to show {list(texts)}")

    def expect_figures(self, figures):
        """Waits until the page's definition lists have these entries."""
        def read():
            return dict(self.run("return shown('dt').map((dt) => [dt.textContent, dt.nextSibling.textContent])"))
        self.wait(read, lambda shown: shown.items() >= figures.items(), figures)

    def expect_values(self, **values):
        """Waits until the first visible inputs with these names hold these values."""
        def read():
            return {name: self.run("return shown(arguments[0])[0]?.value", f"[name={name}]") for name in values}
        self.wait(read, values.__eq__, values)

    def expect_focus(self, selector, text=""):
        def read():
            return self.run("""const focused = document.activeElement;
                return [focused.matches(arguments[0]), focused.textContent, focused.tagName]""", selector)
        self.wait(read, lambda focused: focused[0] and text in focused[1], f"the focus to be on {selector} {text}")

    def is_in_view(self, selector):
        """Whether the first match is inside the window, with nothing over its middle."""
        return self.run("""const [element] = shown(arguments[0]);
            const {left, right, top, bottom} = element.getBoundingClientRect();
            return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight
                && element.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2))""", selector)

    def chart(self, title):
        """The heights of each line's points, by its label."""
        return self.run("""const chart = Chart.getChart(shown("canvas", arguments[0])[0] ?? "");
            return Object.fromEntries(chart?.data.datasets.map(({label, data}) => [label, data.map(({y}) => y)]) ?? [])
            """, title)

    def requests(self):
        """The addresses of the requests that have ended since the last call."""
        return self.run("""const entries = performance.getEntriesByType("resource");
            performance.clearResourceTimings();
            return entries.map(({name}) => name)""")

    # Going about

    def go(self, *route, **query):
        """Returns once the page before is gone."""
        self.run("""if (location.hash === arguments[0]) return;
            location.hash = arguments[0];
            return new Promise((done) => addEventListener("hashchange", () => done(), {once: true}))""",
                 fragment(*route, **query))

    def refresh(self):
        """Does what the page does every 2 s, and returns when all is drawn. So what is not shown then is absent."""
        self.run("""return import(arguments[0]).then(async ({check, refresh}) => {
            await check();
            await refresh();
        })""", f"{self.origin}console/base/status.js")

    def reload(self):
        self.driver.refresh()

    def log_in(self, user="guest"):
        """Fills the form by script, which is quicker than typing. The password is the name."""
        self.run("""const [{form}, user] = arguments;
            form.elements.user.value = form.elements.password.value = user;
            form.requestSubmit()""", self.find("button", "Log in"), user)
        self.expect(".account a", user)

    def pick_host(self, name):
        self.choose("picked-vhost", name)

    @contextlib.contextmanager
    def on_a_phone(self):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": PHONE_WIDTH, "height": 700, "deviceScaleFactor": 1, "mobile": False})
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    @contextlib.contextmanager
    def in_the_dark(self):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})

    # ActorScope

    def find(self, selector, text=None, row=None, card=None):
        """The first match that can be used, with exactly `text`, in the row or message that has `row` in its text."""
        return self.wait(lambda: self.run("""const [selector, text, row, card] = arguments;
            const scope = document.querySelector("dialog[open]") ?? document;
            const found = shown(selector, card).find((one) => scope.contains(one)
                && (text === null || one.textContent === text)
                && (row === null || one.closest("tr, article")?.textContent.includes(row)));
            if (!found || found.ariaDisabled) return null;
            if (found instanceof HTMLElement) found.scrollIntoView({block: "center"});
            return found""", selector, text, row, card), what=f"{selector} {text or ''} {row or ''}")

    def click(self, selector, text=None, **place):
        self.wait(lambda: self.find(selector, text, **place).click() or True, what=f"a click on {selector} {text}")

    def press(self, label, **place):
        self.click("button, summary", label, **place)

    def double_click(self, label, **place):
        """Numbers the clicks itself, since chromedriver sends two single ones if the first is slow to be handled."""
        middle = self.wait(lambda: self.run("""const {left, top, width, height} = arguments[0].getBoundingClientRect();
            return {x: left + width / 2, y: top + height / 2}""", self.find("button", label, **place)), what=label)
        for count in 1, 2:
            for kind in "mousePressed", "mouseReleased":
                self.driver.execute_cdp_cmd("Input.dispatchMouseEvent",
                                            middle | {"type": kind, "button": "left", "clickCount": count})

    def follow(self, text, **place):
        self.click("main a", text, **place)

    def type_keys(self, *keys):
        """To whatever has the focus."""
        ActionChains(self.driver).send_keys(*keys).perform()

    def _enter(self, field, value):
        if isinstance(value, bool):
            if field.is_selected() != value:
                field.send_keys(Keys.SPACE)
            return True
        if isinstance(value, os.PathLike):
            field.send_keys(str(value))
            return True
        if field.tag_name == "select":
            Select(field).select_by_value(value)
            return True
        field.send_keys(Keys.CONTROL, "a", Keys.NULL, value or Keys.BACKSPACE)
        return field.get_property("value") == value

    def choose(self, name, value, card=None):
        """Sets an input that is in no form: a filter, a search or a choice."""
        self.wait(lambda: self._enter(self.find(f"[name={name}]", card=card), value), what=f"{name} to take {value}")

    def filter(self, text):
        self.choose("filter", text)

    def fill(self, label, **values):
        """Unfolds and types into the form whose button has this label."""
        form = self.wait(lambda: self.run("""const scope = document.querySelector("dialog[open]") ?? document;
            const buttons = [...scope.querySelectorAll("form .primary")];
            const form = buttons.find((one) => one.textContent === arguments[0])?.form;
            const summary = form?.closest("details:not([open])")?.querySelector("summary");
            if (summary?.checkVisibility()) summary.click();
            return form?.checkVisibility() && form""", label), what=f"the form {label}")
        for name, value in values.items():
            self.wait(lambda: self._enter(form.find_element(By.NAME, name), value), what=f"{name} to take {value}")

    def submit(self, label, **values):
        self.fill(label, **values)
        self.click("form .primary", label)

    def answer(self, label, *parts, **values):
        """Waits for a question that says all of `parts`, and presses one of its buttons."""
        self.expect_among("dialog[open]", *parts)
        if values:
            self.fill(label, **values)
        self.click("dialog button", label)

    def download(self, label, folder):
        """Presses a button, and returns the name and the bytes of the file that it saves."""
        folder.mkdir()
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
        self.press(label)
        (saved,) = self.wait(lambda: list(folder.iterdir()), what="a download", holds=lambda files: (
            len(files) == 1 and files[0].suffix != ".crdownload" and not files[0].name.startswith(".")
            and files[0].stat().st_size > 0))
        return saved.name, saved.read_bytes()
