"""Works the web console in headless Chromium."""
import json
import os
import shutil
import urllib.parse

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

FLAGS = ["--headless=new", "--window-size=1280,1600", "--disable-dev-shm-usage", "--no-first-run", "--no-proxy-server",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def start_chromium():
    options = webdriver.ChromeOptions()
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = shutil.which("chromedriver")
    assert driver, "chromedriver is not on the PATH"
    return webdriver.Chrome(service=Service(driver), options=options)


class Console:
    def __init__(self, driver, broker):
        self.driver, self.origin = driver, f"http://127.0.0.1:{broker.http_port}/"
        driver.get(self.origin)

    def wait(self, condition):
        waiting = WebDriverWait(self.driver, 15, 0.02, [StaleElementReferenceException])
        return waiting.until(lambda _: condition())

    def texts(self, selector):
        """Of the visible elements that match."""
        return self.driver.execute_script("""return [...document.querySelectorAll(arguments[0])]
            .filter((element) => element.checkVisibility()).map((element) => element.textContent)""", selector)

    def expect(self, selector, *texts):
        """Waits until exactly these are shown."""
        try:
            self.wait(lambda: self.texts(selector) == list(texts))
        except Exception as error:
            raise AssertionError(f"{selector} shows {self.texts(selector)}, not {list(texts)}") from error

    def expect_among(self, selector, text):
        self.wait(lambda: any(text in shown for shown in self.texts(selector)))

    def go(self, *route):
        """Returns once the page before is gone."""
        target = "#/" + "/".join(urllib.parse.quote(part, safe="") for part in route)
        self.driver.execute_async_script("""const [target, done] = arguments;
            if (location.hash === target) return done();
            addEventListener("hashchange", () => done(), {once: true});
            location.hash = target;""", target)

    def _click(self, by, selector):
        def attempt():
            for element in self.driver.find_elements(by, selector):
                if element.is_displayed() and element.is_enabled():
                    element.click()
                    return True
        self.wait(attempt)

    def click(self, selector):
        self._click(By.CSS_SELECTOR, selector)

    def press(self, label, row=None, agree=None):
        """Presses a button, in the table row that has the text `row`, and answers its question with `agree`."""
        scope = f"//tr[contains(., '{row}')]" if row else ""
        self._click(By.XPATH, f"{scope}//*[self::button or self::summary][. = '{label}']")
        if agree is not None:
            question = self.driver.switch_to.alert
            (question.accept if agree else question.dismiss)()

    def expect_values(self, **values):
        """Waits until the inputs with these names hold these values."""
        self.wait(lambda: all(self.driver.find_element(By.NAME, name).get_property("value") == value
                              for name, value in values.items()))

    def fill(self, label, **values):
        """Types into the form whose button has this label, leaving each input as a user would, by Tab."""
        (form,) = self.wait(lambda: self.driver.find_elements(By.XPATH, f"//form[button = '{label}']"))
        for folded in form.find_elements(By.XPATH, "parent::details[not(@open)]/summary"):
            folded.click()
        self.wait(form.is_displayed)
        for name, value in values.items():
            field = form.find_element(By.NAME, name)
            if field.tag_name == "select":
                Select(field).select_by_value(value)
            else:
                field.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, value, Keys.TAB)

    def submit(self, label, agree=None, **values):
        self.fill(label, **values)
        self.press(label, agree=agree)

    def log_in(self, user="guest", password="guest"):
        self.submit("Log in", user=user, password=password)
        self.expect(".account", f"{user}Log out")

    def filter(self, text):
        field = self.driver.find_element(By.CSS_SELECTOR, "[type=search]")
        field.clear()
        field.send_keys(text)

    def complaints(self):
        """What the browser has logged since the last call: exceptions, breaches of the CSP and refused requests."""
        return self.driver.get_log("browser")

    def requests(self):
        """The addresses that pages have asked for since the last call."""
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        return [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
