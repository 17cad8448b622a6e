import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support.commands import run
from support.gtp import gtp_thread

from keima.data.archives import find_sources, sgf_files
from keima.go.sgf import read_sgf
from keima.players.engine.external import GtpBot

PLAYER = "alphago,from=shipped,threads=1"
# Black has the top six rows, and White the bottom three. The board has no symmetry.
STONES = [[c, f"{x}{y}"] for x in "ABCDEFGHJ" for c, y in (("B", 4), ("W", 3))]
STONES += [["B", "C7"], ["B", "G7"], ["B", "E7"], ["W", "C2"], ["W", "G2"]]
QUERY = {"id": "q", "boardXSize": 9, "boardYSize": 9, "rules": "chinese", "komi": 7.5}
QUERY |= {"initialStones": STONES, "moves": [["B", "B8"]], "maxVisits": 20}
BAD = {
    "moves": [[["B", "Z3"]], [["B", "A1"], ["W", "A1"]], [["X", "A1"]]],
    "analyzeTurns": [[5]],
    "rules": ["mine", {"scoring": "MINE"}],
    "whiteHandicapBonus": ["2N"],
    "komi": ["seven", 375, 6.3],
    "boardXSize": [40],
    "action": ["dance"],
}


def responses(*queries, command=("keima", "analysis", PLAYER)):
    lines = "".join(f"{q if isinstance(q, str) else json.dumps(q)}\n" for q in queries)
    done = subprocess.run(command, input=lines, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


def test_figures_are_for_black_unless_asked_and_run_from_the_top_left():
    asked = QUERY | {"includeOwnership": True, "includePolicy": True, "includeMovesOwnership": True}
    own = {"overrideSettings": {"reportAnalysisWinratesAs": "SIDETOMOVE"}}
    for response, sign in zip(responses(asked, asked | own), (1, -1), strict=True):
        root, best = response["rootInfo"], response["moveInfos"][0]
        assert (root["currentPlayer"], root["visits"], response["turnNumber"]) == ("W", 20, 1)
        assert root["scoreLead"] * sign > 5
        assert (root["winrate"] - 0.5) * sign > 0.2
        for ownership in (response["ownership"], best["ownership"]):
            assert np.mean(ownership[:54]) * sign > 0.5 > -0.5 > np.mean(ownership[54:]) * sign
        policy = np.array(response["policy"])
        assert (len(policy), policy[10], (policy < 0).sum()) == (82, -1, len(STONES) + 1)
        assert policy[policy >= 0].sum() == pytest.approx(1, abs=0.001)


def test_moves_are_allowed_and_avoided():
    allowed = [{"player": "W", "moves": ["A9", "(8,0)"], "untilDepth": 1}]
    (free,) = responses(QUERY)
    avoided = [{"player": "W", "moves": [m["move"] for m in free["moveInfos"]], "untilDepth": 1}]
    only, others = responses(QUERY | {"allowMoves": allowed}, QUERY | {"avoidMoves": avoided})
    assert {move["move"] for move in only["moveInfos"]} <= {"A9", "J9"}
    assert only["moveInfos"][0]["prior"] < 0.1
    assert {move["move"] for move in others["moveInfos"]}.isdisjoint(avoided[0]["moves"])


def test_an_urgent_query_goes_first_and_each_terminated_turn_gets_one_last_response():
    endless = QUERY | {"id": "endless", "maxVisits": 10**7, "reportDuringSearchEvery": 0.001}
    endless |= {"moves": [["B", "pass"], ["W", "pass"]] * 6, "analyzeTurns": list(range(12))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["keima", "analysis", PLAYER], **pipes) as engine:
        lines = map(json.loads, engine.stdout)
        print(json.dumps(endless), file=engine.stdin, flush=True)
        assert next(lines)["isDuringSearch"]
        print(json.dumps(QUERY | {"priority": 1}), file=engine.stdin, flush=True)
        assert not next(each for each in lines if each["id"] == "q")["isDuringSearch"]
        terminate = {"id": "t", "action": "terminate", "terminateId": "endless"}
        print(json.dumps(terminate), file=engine.stdin)
        engine.stdin.close()
        *last, echo = (each for each in lines if not each.get("isDuringSearch"))
    assert ([each["turnNumber"] for each in last], echo) == (list(range(12)), terminate)
    assert ["noResults" in each for each in last] == [False] * 8 + [True] * 4


def faults(**options):
    bad = [QUERY | {field: value} for field, values in BAD.items() for value in values]
    found = responses("not json", '{"moves":[]}', *bad, QUERY | {"typo": 1}, **options)
    return [(sorted(each), each.get("field")) for each in found if "rootInfo" not in each]


def test_an_error_names_its_field():
    errors = [(["error", "field", "id"], field) for field, values in BAD.items() for _ in values]
    warning = (["field", "id", "warning"], "typo")
    found = faults()
    assert found == [(["error"], None)] * 2 + errors + [warning]


def set_up(ask):
    for command in ("boardsize 9", "komi 7.5", *(f"play {c} {v}" for c, v in _alternating())):
        ask(command)


def _alternating():
    black, white = ([s for s in [*STONES, ["W", "E2"]] if s[0] == colour] for colour in "BW")
    return [*(stone for pair in zip(black, white, strict=True) for stone in pair), ["B", "B8"]]


def read_words(text):
    """The numbers after each word, at its first place."""
    found, numbers = {}, []
    for word in text.split():
        try:
            numbers.append(float(word))
        except ValueError:
            found.setdefault(word, numbers := [])
    return found


def test_gtp_analysis_is_for_the_side_to_move_and_the_raw_network_for_white(tmp_path):
    with gtp_thread(f"{PLAYER},sims=200") as engine:
        set_up(engine)
        raw = read_words(engine("kata-raw-nn 3"))
        assert raw["whiteLead"][0] < -5
        assert np.mean(raw["whiteOwnership"][:54]) < -0.5
        assert np.isnan(raw["policy"]).sum() == len(_alternating())
        keys = "0 ownership true rootInfo true minmoves 3 allow w A9,B9,C9 1"
        *_, line, move = engine.ask(f"kata-genmove_analyze w {keys}").splitlines()
        assert (line.count("info move"), move in ("play A9", "play B9", "play C9")) == (3, True)
        words = read_words(line)
        assert words["scoreLead"][0] < -5
        assert np.mean(words["ownership"][:54]) < -0.5
        engine("undo")
        *_, line, _ = engine.ask(
            "lz-genmove_analyze w 0 avoid w pass,resign 1 minmoves 40"
        ).splitlines()
        assert line.count("info move") == 40
        assert "move pass" not in line

        described = engine("kata-set-rules aga", "kata-get-rules")
        engine("kata-set-rules japanese", f"kata-set-rules {described}")
        engine(f"printsgf {tmp_path}/game.sgf")
        assert "RU[AGA]" in engine("printsgf")
    assert len(next(read_sgf((tmp_path / "game.sgf").read_bytes())).actions) == 26


def test_katrain_analyses_a_whole_game(kgs_january, katrain, tmp_path):
    for _, content in sgf_files(*find_sources([kgs_january])):
        if (record := next(read_sgf(content))).black_setup and len(record.actions) < 150:
            break
    (file := tmp_path / "game.sgf").write_bytes(content)
    client = Path(__file__).parents[1] / "support/katrain_client.py"
    environment = {"PYTHONPATH": str(katrain), "HOME": str(tmp_path), "KIVY_NO_ARGS": "1"}
    output = run(
        sys.executable, client, f"exec keima analysis {PLAYER}", file, env=environment
    ).stdout
    found = json.loads(output.splitlines()[-1])
    assert (found["errors"], len(found["nodes"])) == ([], len(record.actions) + 1)
    leads, owned, policies, candidates = np.array(found["nodes"]).T
    assert leads[0] > 5
    assert np.corrcoef(leads, owned)[0, 1] > 0.7
    assert (set(policies), candidates.min() > 0) == ({362}, True)


@pytest.mark.slow
def test_katago_itself_gives_the_same_shapes_and_signs(program, tmp_path):
    katago = Path(program("katago"))
    network = next(katago.resolve().parents[1].rglob("g170-b6c96-*.bin.gz"))
    settings = "numAnalysisThreads=1 numSearchThreads=1 nnMaxBatchSize=4 maxVisits=20 rules=chinese"
    settings += " logAllGTPCommunication=false logSearchInfo=false allowResignation=false"
    settings += " resignThreshold=-1"
    (config := tmp_path / "katago.cfg").write_text(settings.replace(" ", "\n"))
    options = ["-model", str(network), "-config", str(config)]
    command = [katago, "analysis", *options, "-override-config", "reportAnalysisWinratesAs=BLACK"]

    asked = QUERY | {"includeOwnership": True, "includePolicy": True}
    (ours,), (theirs,) = responses(asked), responses(asked, command=command)[-1:]
    assert ours.keys() == theirs.keys()
    assert ours["moveInfos"][0].keys() <= theirs["moveInfos"][0].keys()
    assert ours["rootInfo"].keys() <= theirs["rootInfo"].keys()
    assert ours["rootInfo"]["scoreLead"] * theirs["rootInfo"]["scoreLead"] > 0
    assert np.corrcoef(ours["ownership"], theirs["ownership"])[0, 1] > 0.9
    assert [each < 0 for each in ours["policy"]] == [each < 0 for each in theirs["policy"]]
    # For an unknown action, KataGo alone gives no id and no field.
    differing = [a for a, b in zip(faults(), faults(command=command), strict=True) if a != b]
    assert [field for _, field in differing] == ["action"]

    with (
        closing(GtpBot([str(katago), "gtp", *options])) as peer,
        gtp_thread(f"{PLAYER},sims=99") as own,
    ):
        set_up(peer.ask)
        set_up(own)
        for request, figures in (
            ("kata-raw-nn 0", "whiteOwnership"),
            ("kata-genmove_analyze w 0 ownership true rootInfo true", "ownership"),
        ):
            ours, theirs = (read_words(ask(request)) for ask in (own.ask, peer.ask))
            ours, theirs = (
                {k: v for k, v in w.items() if v and k.isalpha()} for w in (ours, theirs)
            )
            assert list(ours) == [name for name in theirs if name in ours]
            assert ours.keys() - theirs.keys() == set()
            assert np.corrcoef(ours[figures], theirs[figures])[0, 1] > 0.9
