"""Reviews and studies, in a real browser."""

import re
from dataclasses import replace

import pytest
from selenium.webdriver import Keys
from support.commands import wait_for
from support.page import PHONE
from support.positions import LESSON, THROWN_AWAY

from keima.data.archives import find_sources, sgf_files
from keima.go.sgf import read_sgf, read_transcript, write_sgf
from keima.go.sgf_tree import read_tree


@pytest.fixture
def reviewed(page):
    page.open(THROWN_AWAY)
    page.wait_for_review()
    return page


def first_mistake(page):
    """The number, the played move, the better move and the loss of the list's first mistake."""
    found = re.fullmatch(r"(\d+)\. (\w+), better (\w+).(\S+) points", page.text("#mistakes button"))
    return int(found[1]), found[2], found[3], float(found[4])


def black_lead(page):
    winner, points = page.text("#lead").split("+")
    return float(points) if winner == "B" else -float(points)


@pytest.mark.parametrize("has_handicap", [False, True])
def test_a_kgs_game_is_reviewed_and_exported(page, kgs_january, has_handicap):
    for _, content in sgf_files(*find_sources([kgs_january])):
        record = next(read_sgf(content))
        if bool(record.black_setup) == has_handicap and 120 < len(record.actions) < 200:
            break
    # So that it has a plain mistake, one side then passes three times.
    tail = [action for move in record.actions[101:107:2] for action in (361, move)]
    record = replace(record, actions=(*record.actions[:100], *tail))
    page.open(write_sgf(record, "Japanese"))
    exported = page.download("#export")  # it waits for the review
    assert next(read_sgf(exported)) == record
    assert exported.count(b"Black wins") == len(record.actions)
    assert exported.count(b"BM[1]") == page.count("#mistakes button") > 0

    assert record.white in page.text("#review-sides")
    assert ("handicap" in page.text("#game-facts")) == has_handicap
    assert page.count("#review .stone") == len(record.black_setup)
    assert page["#win-graph .searched"].get_attribute("d").count("L") == len(record.actions)
    assert "estimates" in page.text("#caveats")
    page["#mistakes button"].click()
    page.has("#review .stone", (record.replay(first_mistake(page)[0] - 1).stones() > 0).sum())
    page["#show-owners"].click()
    page.choose("#region", "10")
    wait_for(lambda: page.count("#review .outside") and page.count("#candidates tr"))
    best = page.text("#candidates td")
    assert best[0] <= "K"
    assert int(best[1:]) <= 10
    assert page.count("#review .owner") > 50
    assert not page["#error"].is_displayed()


def test_a_new_review_replaces_the_notes_of_the_old_one(reviewed):
    reviewed["#mistakes button"].click()
    reviewed.shows("#finding", "is better")
    first = reviewed.download("#export")
    reviewed.open(first, "again.sgf")
    second = reviewed.download("#export")
    assert [second.count(each) for each in (b"Black wins", b"Mine.", b"estimates")] == [10, 1, 1]
    assert second.count(b"engine's line") == reviewed.count("#mistakes button") > 0
    assert len(read_tree(second)) == len(read_tree(first))


def test_the_graph_falls_by_what_the_list_says(reviewed):
    number, _, _, loss = first_mistake(reviewed)
    reviewed.press(*[Keys.ARROW_RIGHT] * (number - 1))
    assert f"lost {loss} points" in reviewed.shows("#finding", "lost")
    before = black_lead(reviewed)
    assert reviewed.text("#figures").endswith(reviewed.text("#lead"))
    reviewed.press(Keys.ARROW_RIGHT)
    reviewed.shows("#where", f"Move {number} ")
    assert before - black_lead(reviewed) == pytest.approx(loss)


def test_the_arrows_step_through_the_better_line(reviewed):
    number, _, better, _ = first_mistake(reviewed)
    reviewed["#mistakes button"].click()
    reviewed.shows("#finding", "Step forward")
    reviewed.press(Keys.ARROW_RIGHT)
    reviewed.shows("#where", f"Variation from move {number - 1} · White to play")
    assert reviewed.text("#tree .current") == better
    reviewed.shows("#figures", "Black wins")
    reviewed.press(Keys.ARROW_RIGHT)
    reviewed.has("#review .stone", number + 1)
    assert reviewed.driver.switch_to.active_element.get_attribute("id").startswith("mistake")
    reviewed["#back"].click()
    reviewed.shows("#where", f"Move {number - 1} ")
    reviewed.press(Keys.ARROW_RIGHT)
    reviewed.shows("#where", f"Move {number} ")


def test_practice_hides_the_answer_and_says_what_a_try_loses(reviewed):
    listed = [re.findall(r"[\w.]+", each) for each in reviewed.texts("#mistakes button")]
    number, played, _, better, loss, _ = min(listed, key=lambda each: float(each[0]))
    reviewed["#practise"].click()
    reviewed.shows("#verdict", f"Find a better move {number[:-1]} for Black.")
    wait_for(reviewed["#practice"].is_displayed)
    assert not reviewed["#mistakes"].is_displayed()
    assert reviewed.count("#review .best, #review .ring, #review .imagined") == 0
    reviewed.click_point("review", played)
    reviewed.shows("#verdict", f"loses {loss} points")
    reviewed.click_point("review", "J1")
    assert float(reviewed.shows("#verdict", "Try again").split()[2]) > 2
    reviewed.click_point("review", better)
    reviewed.shows("#verdict", "loses nothing")
    reviewed["#stop-practice"].click()
    wait_for(reviewed["#mistakes"].is_displayed)
    assert reviewed.count("#tree .node") == 11  # the tries are no variations


def test_a_lesson_shows_its_marks_names_and_tree(page):
    page.open(LESSON)
    assert page.texts("#review .lettered") == ["A", "B"]
    assert [page.count(f"#review .{mark}") for mark in ("TR", "SQ", "CR", "MA")] == [1, 2, 1, 1]
    assert page.text("#game-comment") == "Lesson 2 About cutting"
    assert "handicap 2" in page.text("#game-facts")
    assert page.count("#tree .node") == 7
    page.press(Keys.ARROW_RIGHT, Keys.ARROW_DOWN)
    page.shows("#node-name", "Failure")
    page.wait_for_review()
    assert (page.text("#comment"), page.count("#review .markup")) == ("Slow.", 0)
    assert page.is_in_sight("#comment")
    assert page.is_in_sight("#back")
    page["#tree .node:nth-child(2)"].click()
    page.shows("#node-name", "Correct")


def test_setup_stones_and_text_that_looks_like_markup(page):
    text = "<img src=x onerror=alert(1)>"
    page.open(f"(;SZ[9]PB[{text}]GC[{text}]AB[cc][gg]C[{text}];W[ee];B[ef];AE[cc]AW[aa];W[dd])")
    assert page.text("#comment") == page.text("#game-comment") == text
    page["#show-recent"].click()
    page.shows("#recent-games", text)
    assert page.count("main img, dialog img") == 0
    page.press(Keys.ESCAPE, Keys.END)
    page.has("#review .stone.white", 3)
    assert page.count("#review .stone.black") == 2


def test_moves_after_the_end_make_one_variation_that_is_kept(page):
    page.open("(;SZ[9];B[ee];W[cc])")
    page.press(Keys.END)
    for _ in range(3):
        page.shows("#where", "Move 2 ")
        page.click_point("review", "G3")
        page.shows("#where", "Variation from move 2")
        page.press(Keys.ARROW_LEFT)
    exported = page.download("#export")
    assert (exported.count(b"W[cc]"), exported.count(b"B[gg]")) == (1, 1)
    assert len(read_transcript(exported).moves) == 2

    page.open("(;SZ[9];B[aa])", "other.sgf")
    page["#show-recent"].click()
    assert "game.sgf" in page.shows("#recent-games li:nth-child(2)", "with your moves")
    page["#recent-games li:nth-child(2) .reopen"].click()
    page.has("#tree .node", 4)
    page.driver.refresh()
    page.has("#tree .node", 4)


def test_two_tabs_add_to_one_study(page):
    page.open("(;SZ[9];B[ee])")
    with page.new_window():
        page.visit("review")
        page.click_point("review", "C3")
        page.has("#tree .node", 3)
    page.has("#tree .node", 3)
    page.click_point("review", "G7")
    page.has("#tree .node", 4)


def test_a_file_of_several_games_offers_them_and_its_list_leaves_the_arrows_alone(page):
    page.open("(;SZ[9]PB[One];B[ee])(;SZ[9]PB[Two]RE[W+R];B[cc];W[gg])(;SZ[9]PB[Three];B[zz])")
    assert page.text("#file-count") == "The file has 3 games."
    assert page.texts("#file-game option")[1] == "2. Two v White, W+R"
    page.choose("#file-game", 2)
    page.shows("#error", "game-game-3.sgf: illegal move")
    page.choose("#file-game", 1)
    page.shows("#review-sides", "Two")
    page.press(Keys.ARROW_RIGHT)
    page.has("#review .stone", 1)
    page.click_point("review", "E5")
    page.shows("#where", "Variation")
    page.press(Keys.ARROW_UP, Keys.ARROW_LEFT, Keys.ARROW_LEFT)
    page.shows("#where", "Move 0 ")
    assert ("Two" in page.text("#review-sides"), page.count("#tree .node")) == (True, 4)


def test_text_whose_encoding_was_guessed_keeps_its_bytes_until_the_user_names_one(page):
    name = "柯洁".encode("gbk")
    page.open(b"(;SZ[9]PB[" + name + b"];B[ee])")
    exported = page.download("#export")
    assert name in exported
    assert b"CA[" not in exported
    page.choose("#encoding", "gbk")
    page.shows("#review-sides", "柯洁")
    assert not page["#guessed"].is_displayed()
    assert "PB[柯洁]".encode() in page.download("#export")


def test_a_damaged_file_is_refused_and_the_open_game_stays(page):
    page.open("\\HS\n\\[GAMEBLACKNAME=Kept (3D)\\]\n\\HE\n\\GS\nSTO 0 2 1 3 3\n\\GE", "good.gib")
    page.upload("(;SZ[9];B[ee];W[d", "bad.sgf")
    assert page.shows("#error", "bad") == "Cannot use bad.sgf: broken SGF. it stops in mid-game"
    assert "Kept 3D" in page.text("#review-sides")


@pytest.mark.parametrize(("vertex", "reason"), [("B8", "it retakes a ko"), ("J1", "it is suicide")])
def test_an_illegal_move_says_why(page, vertex, reason):
    page.open("(;SZ[9]AB[ab][ba][bc][hi][ih]AW[bb][ca][cc][db];B[cb])")
    page.press(Keys.END)
    page.shows("#where", "Move 1 ")
    page.click_point("review", vertex)
    assert page.shows("#error", "illegal") == f"{vertex} is illegal: {reason}."


def test_on_a_phone_a_swipe_scrolls_and_a_tap_brings_the_board_back(reviewed):
    reviewed.resize(PHONE)
    reviewed.script("document.querySelector('#win-graph').scrollIntoView({block: 'center'})")
    (x, y), top = reviewed.middle("#win-graph"), reviewed.script("return scrollY")
    reviewed.touch(*[(x, y - step) for step in (0, 30, 60, 90, 91, 91, 91)])
    wait_for(lambda: reviewed.script("return scrollY") > top + 30)
    assert reviewed.text("#where").startswith("Move 0 ")
    wait_for(lambda: reviewed.tap("#mistakes button") or reviewed.text("#finding"))
    wait_for(lambda: reviewed.is_in_sight("#review .board"))
    for view in ("review", "inside"):
        reviewed.visit(view)
        assert reviewed.script("return document.documentElement.scrollWidth") == PHONE[0]
