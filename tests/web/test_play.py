"""Games against the engine, in a real browser."""

import re

import pytest
from selenium.webdriver import Keys
from support.commands import wait_for
from support.page import PHONE, fresh_page
from support.positions import BENT_FOUR, OPEN_BORDER, SETTLED
from support.web import serving

from keima.go.sgf import read_sgf
from keima.go.sgf_tree import read_tree

MOVE_BUTTONS = ("#pass", "#undo", "#hint", "#resign", "#save", "#review-this")


def play_on_from_the_end(page, game):
    page.open(game)
    page.press(Keys.END)
    page.shows("#where", f"Move {len(re.findall(r';[BW].', game))} ")
    page["#play-on-from-here"].click()
    wait_for(lambda: page.count("#play:not([hidden]) .stone") > 10)
    return page.awaits()


def test_a_game_is_played_by_hints_to_the_count_and_saved_with_its_result(page):
    page.visit("play")
    page.choose("[name=size]", 5)
    page.choose("[name=level]", 5)
    page["#new-game button"].click()
    page.shows("#play-sides", "level 5")
    while page.awaits() == "move":
        page.press("h")
        vertex = page.shows("#status", "The engine would").split()[-1].rstrip(".")
        page.press("p") if vertex == "pass" else page.click_point("play", vertex, 5)
        wait_for(lambda: "would" not in page.text("#status"))
    winner, margin = re.match(r"(.)\w+ wins by (\S+)", page.text("#status")).groups()
    assert page.texts("#count-rows th") == ["Territory", "Stones", "Komi", "Total"]
    black, white = map(float, page.texts("#count-rows tr:last-child td"))
    assert abs(black - white) == float(margin)
    page["#accept"].click()
    wait_for(lambda: "Click" not in page.text("#status"))
    record = next(read_sgf(page.download("#save")))
    assert (record.black, record.result) == ("You", f"{winner}+{margin}")
    assert not page["#error"].is_displayed()


def test_tabs_agree_and_a_stale_one_overwrites_nothing(page):
    page.visit("play")
    page.play(1)
    stale = page.script("return import('./storage.js').then(each => each.recentGames())")[0]
    with page.new_window() as (first, second):
        page.visit("play")
        page.has("#play .stone", 2)
        page.driver.switch_to.window(first)
        stones = page.play(3)
        page.driver.get("about:blank")
        page.driver.switch_to.window(second)
        page.has("#play .stone", stones)
        page.script("return import('./storage.js').then(each => each.save(arguments[0]))", stale)
        page.driver.refresh()
        page.awaits()
        assert page.count("#play .stone") == stones > 6


@pytest.mark.parametrize("by_enter", [False, True])
def test_a_game_that_a_new_one_replaces_can_be_reopened(page, by_enter):
    page.visit("play")
    stones = page.play(2)
    page["[name=komi]"].send_keys(Keys.ENTER) if by_enter else page["#new-game button"].click()
    page.has("#play .stone", 0)
    page["#show-recent"].click()
    assert "4 moves" in page.shows("#recent-games", "You v Keima")
    page["#recent-games .reopen"].click()
    page.has("#play .stone", stones)
    page["#undo"].click()
    page.has("#play .stone", stones - 2)


def test_the_game_that_an_earlier_release_kept_is_opened(page):
    game = """{"game": {"nodes": [{"parent": -1, "properties": {"SZ": ["7"], "KM": ["7.5"]}},
        {"parent": 0, "properties": {"B": ["dd"]}}, {"parent": 1, "properties": {"W": ["cc"]}}],
        "about": {"black": "You", "white": "Keima, level 4", "black_rank": "", "white_rank": "",
        "result": "", "date": "", "size": 7, "komi": 7.5, "rules": "chinese", "name": "keima.sgf"},
        "current": 2}, "settings": {"size": "7", "colour": "1", "level": "4"}, "toggled": []}"""
    page.driver.get(f"{page.url}/icon.svg")
    page.script("localStorage.setItem('keima.1.play', arguments[0])", game)
    page.visit("play")
    page.shows("#status", "Keima played C5. Your move.")


def test_the_hint_in_a_finished_game_is_to_pass(page):
    assert play_on_from_the_end(page, SETTLED) == "move"
    page["#hint"].click()
    assert page.shows("#status", "would") == "The engine would pass."


def test_one_tap_marks_a_bent_four_dead_and_the_saved_game_says_so(page):
    play_on_from_the_end(page, BENT_FOUR)
    page.resize(PHONE)
    page.script("scrollTo(0, 0); document.querySelector('#play .board').style.width = '240px'")
    page.touch(page.place_of("play", "C8", 9))
    page.has("#play .dead", 7)
    # Black has 25 points and 7 prisoners. White has 24 points and the komi.
    assert page.texts("#count-rows td") == ["25", "24", "7", "0", "0", "6.5", "32", "30.5"]
    assert page.text("#status").startswith("Black wins by 1.5 points.")
    nodes = read_tree(saved := page.download("#save"))
    assert (nodes[0].properties["RE"], len(nodes[-1].properties["TB"])) == (["B+1.5"], 25)
    page.open(saved)
    page.press(Keys.END)
    page.has("#review .dead", 7)


def test_the_count_shows_the_points_for_a_handicap(page):
    play_on_from_the_end(page, "(;SZ[9]KM[0.5]RU[Chinese]AB[ea:ei][cc][gg];W[];B[])")
    assert page.texts("#count-rows tr")[2:] == ["Komi00.5", "Handicap011", "Total8111.5"]


def test_an_open_border_is_pointed_out_and_can_be_closed(page):
    assert play_on_from_the_end(page, OPEN_BORDER) == "count"
    assert page["#open-border"].is_displayed()
    assert page.count("#play .open") == 26
    page["#play-on"].click()
    wait_for(lambda: page.awaits() == "move")
    page.click_point("play", "F2")
    wait_for(lambda: page.count("#play .stone.black") == 11)


def test_a_double_click_acts_once_and_no_button_moves(page):
    play_on_from_the_end(page, SETTLED)
    places, middle = [page.box(each) for each in MOVE_BUTTONS], page.middle("#pass")
    page.click_at(*middle)
    wait_for(lambda: page.awaits() == "count")
    page.click_at(*middle, number=2)
    assert not page["#open-border"].is_displayed()
    assert [page.box(each) for each in MOVE_BUTTONS] == places

    others = (*MOVE_BUTTONS, "#accept", "#play-on", "#new-game button")
    places, middle = [page.box(each) for each in others], page.middle("#accept")
    page.click_at(*middle)
    wait_for(lambda: "Click" not in page.text("#status"))
    page.click_at(*middle, number=2)
    assert [page.box(each) for each in others] == places
    assert page.text("#status") == "Black wins by 2.5 points."


def test_a_double_click_on_pass_passes_once(page):
    page.visit("play")
    page.awaits()
    page.click_at(*page.middle("#pass"))
    page.shows("#status", "Keima played")
    page.click_at(*page.middle("#pass"), number=2)
    assert (page.awaits(), page.count("#play .stone")) == ("move", 1)


def test_nothing_changes_while_the_server_is_away_and_the_page_resumes(driver, tmp_path):
    player = "--player=alphago,from=shipped,threads=1,sims=16"
    with serving(player) as first, fresh_page(driver, first.url, tmp_path) as page:
        page.visit("play")
        stones = page.play(2)
        first.process.kill()
        first.process.wait()
        page.click_point("play", "A1")
        wait_for(page["#offline"].is_displayed)
        assert "safe" in page.text("#offline")
        page["#undo"].click()
        with serving(player, port=first.port) as second:
            wait_for(lambda: not page["#offline"].is_displayed())
            page.driver.refresh()
            page.awaits()
            assert page.count("#play .stone") == stones

            page.open("(;SZ[19]" + ";B[];W[]" * 30 + ")")
            wait_for(lambda: page.count("#graphs:not([hidden])"))
            second.process.kill()
            wait_for(page["#offline"].is_displayed)
        with serving(player, port=first.port):
            page.wait_for_review()
            assert not page["#offline"].is_displayed()


def test_the_keyboard_plays_and_keeps_its_place(page):
    page.visit("play")
    page.awaits()
    page.script("document.querySelector('#theme').focus()")
    page.press(Keys.TAB)
    assert page.count("#play .cursor") == 1
    page.press(Keys.ENTER)
    page.shows("#status", "Keima played")
    page.press(Keys.ENTER)
    assert page.shows("#error", "illegal") == "E5 is illegal: the point is occupied."
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    page.has("#play .stone", 0)
    assert page.driver.switch_to.active_element.text == "Undo"
    page.press("?")
    assert "Pass" in page["#keys"].text


def test_on_a_phone_the_board_stays_in_sight_and_a_move_takes_two_taps(page):
    page.resize(PHONE)
    page.visit("play")
    page.choose("[name=size]", 19)
    page.tap("#new-game button")
    page.has("#play .coordinate", 4 * 19)
    wait_for(lambda: page.is_in_sight("#play .board"))
    page.awaits()
    page.touch(page.place_of("play", "D4", 19))
    page.has("#play .faint", 1)
    assert page.count("#play .stone") == 0
    page.touch(page.place_of("play", "D4", 19))
    page.has("#play .stone", 2)
    assert page.script("return document.documentElement.scrollWidth") == PHONE[0]
