"""A real Chromium, which can reach no other host."""
import contextlib
import json

from harness import missing, need


@contextlib.contextmanager
def chromium():
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError:
        missing("python3-selenium")
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    # Chromium's sandbox does not start as root, which is how containers run tests.
    for flag in ("headless=new", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "hide-scrollbars",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
                 "no-proxy-server", "disable-lcd-text"):
        options.add_argument("--" + flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    options.ignore_local_proxy_environment_variables()
    driver = webdriver.Chrome(service=Service(need("chromedriver")), options=options)
    try:
        yield driver
    finally:
        driver.quit()


class Page:
    def __init__(self, driver, path, width=1366, height=900, scheme="light"):
        self.driver, self.address = driver, path.as_uri()
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                               {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                               {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        driver.get("about:blank")
        self.console(), self.requests()
        driver.get(self.address)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression):
        """A JavaScript expression's value for each element `it`."""
        return self.driver.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map(it => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def rows(self, selector):
        return self.each(selector + " tr", "[...it.cells].map(cell => cell.textContent)")

    def choose(self, selector, value):
        self.one(f"{selector} option[value={value}]").click()

    def console(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        messages = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        return [message["params"]["request"]["url"] for message in messages
                if message["method"] == "Network.requestWillBeSent"]
