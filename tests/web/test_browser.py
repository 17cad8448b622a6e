import re
from contextlib import contextmanager
from dataclasses import replace

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from support.browser import browser
from support.commands import wait_for
from support.web import idles, serving

from keima.data.archives import find_sources, sgf_files
from keima.go.coordinates import from_vertex
from keima.go.sgf import read_sgf, read_transcript, write_sgf
from keima.go.sgf_tree import read_tree


class Page:
    def __init__(self, driver, url, downloads):
        self.driver, self.url, self._downloads = driver, url, downloads

    def __getitem__(self, selector):
        return self.driver.find_element("css selector", selector)

    def count(self, selector):
        return len(self.driver.find_elements("css selector", selector))

    def text(self, selector):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        return self.driver.execute_script(script, selector)

    def visit(self, view):
        self.driver.get(f"{self.url}/#{view}")
        wait_for(lambda: self.count(f"#{view}:not([hidden]) .grid"))

    def choose(self, selector, value):
        Select(self[selector]).select_by_value(str(value))

    def click_point(self, selector, point, size):
        board = self[f"{selector} .board"]
        step = board.size["width"] / (size + 1.3)
        row, column = (round((n - (size - 1) / 2) * step) for n in divmod(point, size))
        ActionChains(self.driver, 0).move_to_element_with_offset(
            board, column, row
        ).click().perform()

    def awaits(self):
        return wait_for(lambda: self["#play"].get_attribute("data-awaits"))

    def download(self, button):
        self[button].click()
        (file,) = wait_for(lambda: list(self._downloads.glob("*.sgf")))
        content = file.read_bytes()
        file.unlink()
        return content

    def open(self, file):
        self.visit("review")
        self["#file"].send_keys(str(file))

    def wait_for_review(self):
        wait_for(lambda: self.count("#graphs:not([hidden]) progress[value='1']"), 300)


@pytest.fixture(scope="module")
def server():
    with serving("--player=alphago,from=shipped,threads=1") as served:
        yield served


@pytest.fixture(scope="module")
def reviewer():
    with serving("--player=alphago,from=shipped,threads=1,sims=8") as served:
        yield served


@pytest.fixture(scope="module")
def driver(program):
    with browser(program) as opened:
        opened.set_window_size(1300, 1000)
        yield opened


@contextmanager
def fresh(driver, url, downloads):
    driver.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": url, "storageTypes": "all"})
    where = {"behavior": "allow", "downloadPath": str(downloads)}
    driver.execute_cdp_cmd("Browser.setDownloadBehavior", where)
    yield Page(driver, url, downloads)
    driver.get(f"{url}/icon.svg")
    driver.execute_script("sessionStorage.clear()")


@pytest.fixture
def page(driver, server, tmp_path_factory):
    with fresh(driver, server.url, tmp_path_factory.mktemp("downloads")) as opened:
        yield opened


@pytest.fixture
def quick_page(driver, reviewer, tmp_path_factory):
    with fresh(driver, reviewer.url, tmp_path_factory.mktemp("downloads")) as opened:
        yield opened


def test_a_game_is_played_to_the_count_and_survives_a_reload(page):
    page.visit("play")
    page.choose("[name=level]", 5)
    page["#new-game button"].click()
    wait_for(lambda: "level 5" in page.text("#play-sides") and page.awaits() == "move")
    page.click_point("#play", 0, 9)
    wait_for(lambda: page.count("#play .stone") == 2 and page.awaits())
    page["#undo"].click()
    wait_for(lambda: page.count("#play .stone") == 0 and page.awaits())
    page["#play .board"].send_keys(Keys.ARROW_UP, Keys.ENTER)
    wait_for(lambda: page.count("#play .stone") == 2 and page.awaits())
    page["#hint"].click()
    wait_for(lambda: page.count("#play .best"))
    page.driver.refresh()
    wait_for(lambda: page.count("#play .stone") == 2)

    while page.awaits() == "move":
        if "Keima passed" in page.text("#status") or page.count("#play .stone") > 50:
            page["body"].send_keys("p")
        else:
            page["body"].send_keys("h")
            vertex = wait_for(lambda: re.search(r"would play (\w+)", page.text("#status")))[1]
            point = from_vertex(vertex, 9)
            page["#pass"].click() if point == 81 else page.click_point("#play", point, 9)
    counted, dead = page.text("#status"), page.count("#play .dead")
    assert re.match(r"(Black|White) wins by", counted)
    assert page.count("#play .owner")
    stone = page["#play .stone:not(.dead)"]
    page.click_point(
        "#play", int(stone.get_attribute("cy")) * 9 + int(stone.get_attribute("cx")), 9
    )
    wait_for(lambda: page.count("#play .dead") > dead and page.awaits())
    margin = page.text("#status").split()[3]
    page["#accept"].click()
    record = next(read_sgf(page.download("#save")))
    assert (record.actions[0], record.actions[-2:]) == (31, (81, 81))
    assert (record.black, record.result[2:]) == ("You", margin)
    assert not page["#error"].is_displayed()


@pytest.mark.parametrize("has_handicap", [False, True])
def test_a_kgs_game_is_reviewed_and_exported(quick_page, kgs_january, tmp_path, has_handicap):
    page = quick_page
    for _, content in sgf_files(*find_sources([kgs_january])):
        record = next(read_sgf(content))
        if bool(record.black_setup) == has_handicap and 120 < len(record.actions) < 200:
            break
    # So that it has a plain mistake, one side then passes three times.
    tail = [action for move in record.actions[101:107:2] for action in (361, move)]
    record = replace(record, actions=(*record.actions[:100], *tail))
    (file := tmp_path / "game.sgf").write_text(write_sgf(record, "Japanese"))
    page.open(file)
    page.wait_for_review()
    assert record.white in page.text("#review-sides")
    assert page.count("#review .stone") == len(record.black_setup)
    assert page["#win-graph .searched"].get_attribute("d").count("L") == len(record.actions)
    assert "estimates" in page.text("#caveats")

    page["#mistakes button"].click()
    number = int(page.text("#mistakes button").partition(".")[0])
    stones = (record.replay(number - 1).stones() > 0).sum()
    wait_for(lambda: page.count("#review .stone") == stones)
    page["#show-owners"].click()
    page.choose("#region", "10")
    wait_for(lambda: page.count("#review .outside") and page.count("#candidates tr"))
    best = page.text("#candidates td")
    assert best[0] <= "K"
    assert int(best[1:]) <= 10
    assert page.count("#review .owner") > 50

    mistakes, exported = page.count("#mistakes button"), page.download("#export")
    assert next(read_sgf(exported)) == record
    assert sum("BM" in node.properties for node in read_tree(exported)) == mistakes
    assert not page["#error"].is_displayed()


def test_variations_setup_stones_and_markup_in_a_file(quick_page, tmp_path):
    page, attack = quick_page, "<img src=x onerror=alert(1)>"
    game = f"(;SZ[9]PB[{attack}]AB[cc][gg]C[{attack}];W[ee]"
    game += "(;B[ef];AE[cc]AW[aa];W[dd])(;B[fe]C[other]))"
    (file := tmp_path / "game.sgf").write_text(game)
    page.open(file)
    wait_for(lambda: page.text("#comment") == attack and attack in page.text("#review-sides"))
    assert page.count("main img") == 0
    page["body"].send_keys(Keys.END)
    wait_for(
        lambda: (page.count("#review .stone.black"), page.count("#review .stone.white")) == (2, 3)
    )
    page.click_point("#review", 8, 9)  # after the game's end
    wait_for(lambda: "Back to the game" in page.text("#variations"))
    page["body"].send_keys(Keys.HOME, Keys.ARROW_RIGHT, Keys.ARROW_RIGHT, Keys.ARROW_DOWN)
    wait_for(lambda: page.text("#comment") == "other" and page.count("#review .stone") == 4)
    page.click_point("#review", 80, 9)
    wait_for(lambda: page.count("#review .stone") == 5)
    page.driver.refresh()
    wait_for(lambda: page.count("#review .stone") == 5)
    exported = page.download("#export")
    assert b"C[other];W[ii])" in exported
    assert len(read_transcript(exported).moves) == 3


def test_a_damaged_file_is_refused_and_the_open_game_stays(quick_page, tmp_path):
    page = quick_page
    (good := tmp_path / "good.sgf").write_text("(;SZ[9]PB[Kept];B[ee])")
    (bad := tmp_path / "bad.sgf").write_text("(;SZ[9];B[ee];W[d")
    page.open(good)
    wait_for(lambda: "Kept" in page.text("#review-sides"))
    page.open(bad)
    wait_for(page["#error"].is_displayed)
    assert page.text("#error") == "Cannot use bad.sgf: broken SGF. it stops in mid-game"
    assert "Kept" in page.text("#review-sides")


def test_two_players_are_seen_from_inside_and_a_closed_tab_stops_them(page, server):
    page.visit("inside")
    Select(page["#rows section:last-child select"]).select_by_visible_text(
        "Pretrained, the paper's"
    )
    wait_for(lambda: page.count("#rows .best") == 8)
    assert page.count("#rows .board .black") >= 2  # the principal variations
    page.driver.get("about:blank")
    wait_for(lambda: idles(server.process))
