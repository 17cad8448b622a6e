"""The page of `keima web`, in a real browser."""

from contextlib import contextmanager

from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select

from keima.go.coordinates import from_vertex
from support.commands import wait_for

DESKTOP, PHONE = (1280, 800), (320, 640)


class Page:
    def __init__(self, driver, url, folder):
        self.driver, self.url, self.folder = driver, url, folder

    def __getitem__(self, selector):
        return self.driver.find_element("css selector", selector)

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def count(self, selector):
        return len(self.texts(selector))

    def texts(self, selector):
        source = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return [" ".join(each.split()) for each in self.script(source, selector)]

    def text(self, selector):
        return next(iter(self.texts(selector)), "")

    def shows(self, selector, words):
        """Wait until an element has these words, and return its whole text."""
        return wait_for(lambda: words in (text := self.text(selector)) and text)

    def has(self, selector, number):
        wait_for(lambda: self.count(selector) == number)

    def box(self, selector):
        source = "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()"
        return self.script(source, selector)

    def is_in_sight(self, selector):
        box = self.box(selector)
        return 0 <= round(box["top"]) < round(box["bottom"]) <= self.script("return innerHeight")

    def visit(self, view):
        self.driver.get(f"{self.url}/#{view}")
        wait_for(lambda: self.count(f"#{view}:not([hidden]) .grid"))

    def choose(self, selector, value):
        wait_for(lambda: self.count(f'{selector} option[value="{value}"]'))
        Select(self[selector]).select_by_value(str(value))

    def press(self, *keys):
        """Type keys into whatever has the focus."""
        ActionChains(self.driver, 0).send_keys(*keys).perform()

    def place_of(self, view, vertex, size):
        """The place of a point of the board in the window, in pixels."""
        box, (row, column) = self.box(f"#{view} .board"), divmod(from_vertex(vertex, size), size)
        step = box["width"] / (size + 1.3)
        return box["left"] + (column + 1.15) * step, box["top"] + (row + 1.15) * step

    def click_point(self, view, vertex, size=9):
        self.click_at(*self.place_of(view, vertex, size))

    def click_at(self, x, y, number=1):
        """Click at a place in the window. `number` is 2 for the second click of a double one."""
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "x": x, "y": y, "button": "left", "clickCount": number}
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def touch(self, *places):
        """Put a finger down at the first place, move it through the others, and lift it."""
        kinds = ["touchStart", *["touchMove"] * (len(places) - 1)]
        for kind, (x, y) in zip(kinds, places, strict=True):
            event = {"type": kind, "touchPoints": [{"x": x, "y": y}]}
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", event)
        end = {"type": "touchEnd", "touchPoints": []}
        self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", end)

    def tap(self, selector):
        self.script(
            "document.querySelector(arguments[0]).scrollIntoView({block: 'center'})", selector
        )
        self.touch(self.middle(selector))

    def middle(self, selector):
        box = self.box(selector)
        return box["left"] + box["width"] / 2, box["top"] + box["height"] / 2

    def resize(self, size):
        is_phone, (width, height) = size == PHONE, size
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_phone}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": is_phone})

    def awaits(self):
        """Wait until Play takes a click, and return what for: "move" or "count"."""
        return wait_for(lambda: self["#play"].get_attribute("data-awaits"))

    def play(self, moves):
        """Play some moves on empty points of a 9x9 game, and return the number of stones."""
        source = "return [...document.querySelectorAll('#play .stone')].map(e => [e.cx, e.cy])"
        source += ".map(place => place.map(each => each.baseVal.value))"
        for _ in range(moves):
            self.awaits()
            taken = [tuple(each) for each in self.script(source)]
            column, row = next((c, r) for r in (2, 6) for c in range(9) if (c, r) not in taken)
            self.click_point("play", f"{'ABCDEFGHJ'[column]}{9 - row}")
            wait_for(lambda taken=taken: self.count("#play .stone") > len(taken))
        self.awaits()
        return self.count("#play .stone")

    def download(self, button):
        self[button].click()
        (file,) = wait_for(lambda: list((self.folder / "downloads").glob("*.sgf")))
        content = file.read_bytes()
        file.unlink()
        return content

    def upload(self, content, name="game.sgf"):
        if not self.count("#review:not([hidden]) .grid"):
            self.visit("review")
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        self["#file"].send_keys(str(self.folder / name))

    def open(self, content, name="game.sgf"):
        """Open a file in Review, and wait until it is shown."""
        study = "return JSON.parse(sessionStorage.getItem('keima.place'))?.id"
        if not self.count("#review:not([hidden]) .grid"):
            self.visit("review")
        earlier = self.script(study)
        self.upload(content, name)
        wait_for(lambda: self.script(study) != earlier)

    def wait_for_review(self):
        wait_for(lambda: self.count("#graphs:not([hidden]) progress[value='1']"), 300)

    @contextmanager
    def new_window(self):
        """Work in a second window, which is closed afterwards. Yield the handles of both."""
        first = self.driver.current_window_handle
        self.driver.switch_to.new_window("window")
        second = self.driver.current_window_handle
        self.resize(DESKTOP)
        try:
            yield first, second
        finally:
            self.driver.switch_to.window(second)
            self.driver.close()
            self.driver.switch_to.window(first)


@contextmanager
def fresh_page(driver, url, folder):
    """The page in a browser that has stored nothing for it."""
    driver.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": url, "storageTypes": "all"})
    where = {"behavior": "allow", "downloadPath": str(folder / "downloads")}
    driver.execute_cdp_cmd("Browser.setDownloadBehavior", where)
    page = Page(driver, url, folder)
    page.resize(DESKTOP)
    try:
        yield page
    finally:
        driver.execute_script("if (location.protocol === 'http:') sessionStorage.clear()")
        driver.get("about:blank")
