"""Headless Chromium and Firefox, driven through WebDriver.

Playwright cannot drive a released Firefox, only its own patched build.
"""

import base64
import os
import shutil
from contextlib import contextmanager

lazy from selenium import webdriver
lazy from selenium.webdriver.common.by import By
lazy from selenium.webdriver.common.print_page_options import PrintOptions
lazy from selenium.webdriver.support.wait import WebDriverWait

COMMANDS_BY_BROWSER = {
    "chromium": ("chromium", "google-chrome"),
    "firefox": ("firefox", "firefox-esr"),
}
DRIVER_BY_BROWSER = {"chromium": "chromedriver", "firefox": "geckodriver"}
PAPER_CENTIMETERS = {"A4": (21.0, 29.7), "Letter": (21.59, 27.94)}
TIMEOUT_SECONDS = 10

# Neither browser sends telemetry, checks for updates or resolves a host name.
CHROMIUM_ARGUMENTS = (
    "--headless",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--disable-sync",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
}
# WebDriver has no media emulation, so this rewrites each media query for a screen.
APPLY_PRINT_STYLES_SCRIPT = """() => {
  for (const { media } of [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules])) {
    if (media) media.mediaText = media.mediaText.replace(
      /print|screen/g, (type) => (type === "print" ? "screen" : "print"));
  }
}"""


def find_executables(browser_name):
    """Return the paths of the browser and of its driver, with None for a missing one. The
    environment variables CHROMIUM and FIREFOX override the search of PATH."""
    commands = COMMANDS_BY_BROWSER[browser_name]
    candidates = (os.getenv(browser_name.upper()), *map(shutil.which, commands))
    return next(filter(None, candidates), None), shutil.which(DRIVER_BY_BROWSER[browser_name])


@contextmanager
def launch_browser(browser_name, *, javascript_enabled=True):
    """Yield a `Page`. With explicit paths, Selenium downloads nothing and sends no statistics."""
    if browser_name == "firefox":
        options = webdriver.FirefoxOptions()
        options.add_argument("--headless")
        options.preferences.update(FIREFOX_PREFERENCES | {"javascript.enabled": javascript_enabled})
        driver_class, service_class = webdriver.Firefox, webdriver.FirefoxService
    else:
        options = webdriver.ChromeOptions()
        options.arguments.extend(CHROMIUM_ARGUMENTS)
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        if not javascript_enabled:
            blocked = {"profile.managed_default_content_settings.javascript": 2}
            options.add_experimental_option("prefs", blocked)
        driver_class, service_class = webdriver.Chrome, webdriver.ChromeService
    options.binary_location, driver_path = find_executables(browser_name)
    options.enable_bidi = True
    with driver_class(options=options, service=service_class(driver_path)) as driver:
        yield Page(driver)


class Page:
    """One browser tab. Selectors are CSS, and elements are Selenium's `WebElement`s."""

    def __init__(self, driver):
        self.driver = driver

    def open_url(self, url, *, width=1280, height=800):
        self.set_viewport(width, height)
        self.driver.get(url)
        self.run_script("async () => { await document.fonts.ready; }")

    def set_viewport(self, width, height=800):
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": height}
        )

    def apply_print_styles(self):
        self.run_script(APPLY_PRINT_STYLES_SCRIPT)

    def run_script(self, function, *arguments):
        """Call the JavaScript `function`, given as source, and return its result."""
        return self.driver.execute_script(f"return (\n{function}\n)(...arguments)", *arguments)

    def find_element(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_elements(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find_link(self, text):
        return self.driver.find_element(By.PARTIAL_LINK_TEXT, text)

    def read_properties(self, selector, name="textContent", *, visible_only=False):
        """Return the DOM property `name` of each element that matches `selector`."""
        function = """(selector, name, visibleOnly) => [...document.querySelectorAll(selector)]
            .filter((element) => !visibleOnly || element.getClientRects().length)
            .map((element) => element[name])"""
        return self.run_script(function, selector, name, visible_only)

    def get_bounds(self, selector):
        """Return the first match's bounding rectangle, relative to the viewport."""
        function = "(element) => element.getBoundingClientRect().toJSON()"
        return self.run_script(function, self.find_element(selector))

    def wait_until(self, predicate):
        WebDriverWait(self.driver, TIMEOUT_SECONDS, 0.05).until(lambda _: predicate())

    def print_pdf(self, path, paper):
        options = PrintOptions()
        options.page_width, options.page_height = PAPER_CENTIMETERS[paper]
        options.shrink_to_fit = False
        path.write_bytes(base64.b64decode(self.driver.print_page(options)))
