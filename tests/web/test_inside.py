"""The view Inside the search, and workspaces, in a real browser."""

import re
import shutil

import pytest
from support.commands import wait_for
from support.page import fresh_page
from support.web import idles, serving

from keima.frontends.web.library import MOST_GAMES
from keima.go import Game
from keima.go.coordinates import from_vertex
from keima.models.model import load_model
from keima.models.resolve import PRETRAINED

PAPERS = "Pretrained, the paper's"


def captions(page, row):
    """The lines under a row's five boards, once its search has reported."""
    selector = f"#rows section:nth-child({row}) .figures"
    return wait_for(lambda: "pass" in page.text(selector) and page.texts(selector))


def test_each_board_has_the_chosen_move_and_the_policy_is_the_networks_own(page):
    page.open("(;SZ[9]KM[7.5]AB[cc])")
    page.visit("inside")
    page.choose("#rows section:first-child select", PAPERS)
    wait_for(lambda: "rollouts" in page.text("#rows section:first-child > p"))
    lines = captions(page, 1)
    found = [re.fullmatch(r"Black to play · (\w+) (\d+)% · pass (\d+%|.)", each) for each in lines]
    assert len({each[1] for each in found}) == 1
    assert all(each[3].endswith("%") for each in found[:4])
    assert page.count("#rows .chosen") == 4
    policy = load_model("shipped/9x9/sl-policy").predict([Game(9, black=[20])]).policy[0]
    assert int(found[0][2]) == pytest.approx(100 * policy[from_vertex(found[0][1], 9)], abs=1)


def test_the_searches_of_several_windows_take_turns_and_stop_with_them(page, engine):
    def compare():
        page.visit("inside")
        page.choose("#rows section:last-child select", PAPERS)
        assert [len(captions(page, row)) for row in (1, 2)] == [5, 5]
        assert not page["#error"].is_displayed()

    page.open("(;SZ[19]" + ";B[];W[]" * 200 + ")")  # whose review goes on in every window
    compare()
    with page.new_window():
        compare()
        with page.new_window():
            compare()
    page.driver.get("about:blank")
    wait_for(lambda: idles(engine.process))


def test_a_hidden_tab_stops_searching_until_it_is_shown(page, engine):
    page.visit("inside")
    captions(page, 1)
    first = page.driver.current_window_handle
    page.driver.switch_to.new_window("tab")
    wait_for(lambda: idles(engine.process))
    page.driver.close()
    page.driver.switch_to.window(first)
    summary = page.text("#rows output")
    assert not summary.endswith("3200 visits")
    wait_for(lambda: page.text("#rows output") != summary)


def test_a_workspace_is_shown_as_it_is_today(driver, zero_smoke, tmp_path):
    (root := tmp_path / "workspace").mkdir()
    shutil.copy(zero_smoke / "params.yaml", root)
    shutil.copytree(zero_smoke / "out", root / "out")
    (many := root / "out/a-folder").mkdir()
    for number in range(MOST_GAMES + 2):
        (many / f"{number:04}.sgf").write_text("(;SZ[5]RE[B+R];B[cc])")
    with serving(cwd=root) as served, fresh_page(driver, served.url, tmp_path) as page:
        page.visit("play")
        assert page.count("#play .coordinate") == 4 * 5
        assert "This run, generation 3" in page.texts("[name=player] option")
        page.visit("review")
        page.shows("#library-cut", "Only the first 1,000 of 1,002 games are listed.")
        page.choose("#stored-game", "0001.sgf")
        page.shows("#game-facts", "B+R")
        assert page.texts("#stored-game option")[1] == "0000.sgf, B+R"

        shutil.rmtree(root / "out")
        shutil.copytree(PRETRAINED / "policy-value", root / "out/policy-value")
        (root / "out/new.sgf").write_text("(;SZ[9]RE[W+3.5])")
        page.script("dispatchEvent(new Event('focus'))")
        wait_for(lambda: page.texts("#stored-game option")[1:] == ["new.sgf, W+3.5"])
        offered = [each for each in page.texts("#reviewer option") if "This run" in each]
        assert offered == ["This run, policy-value"]
