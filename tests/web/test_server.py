import shutil
import signal
import socket
import subprocess

import psutil
import pytest
import requests
from support.commands import refusal, run, wait_for
from support.web import idles, serving

from keima.frontends.web.guard import MOST_BYTES
from keima.frontends.web.search_queue import MOST_KEPT
from keima.models.resolve import PRETRAINED

LONG_SEARCH = {"line": [{"SZ": ["19"]}], "visits": 20_000}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    given, other = tmp_path_factory.mktemp("given"), tmp_path_factory.mktemp("other")
    (given / "own.sgf").write_text("(;SZ[19]HA[2];W[aa])")
    (other / "secret.sgf").write_text("(;SZ[9]C[secret])")
    (given / "link.sgf").symlink_to(other / "secret.sgf")
    (given / "folder").symlink_to(other)
    with serving(given, "--player=alphago,from=shipped,threads=1,sims=2") as served:
        yield served


def post(server, path, **content):
    return requests.post(f"{server.url}/api/{path}", json=content)


def get(server, path, **parameters):
    return requests.get(f"{server.url}/api/{path}", params=parameters)


def reports(server, kind, **content):
    key, found = post(server, kind, **content).json(), []
    while not (found and found[-1]["is_done"]):
        found.append(post(server, f"reports/{key}").json()["report"])
    return found


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize(
    "headers",
    [{"Host": "other.test"}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "cross-site"}],
)
def test_other_hosts_and_origins_are_refused(server, headers):
    assert requests.get(f"{server.url}/api/about", headers={"Origin": server.url}).ok
    assert requests.get(f"{server.url}/api/about", headers=headers).status_code == 403


def test_it_reads_only_what_it_was_given(server):
    (name,) = get(server, "about").json()["collections"]
    assert get(server, "games", collection=name).json()["titles"] == {"own.sgf": "own.sgf"}
    for other in ("link.sgf", "folder/secret.sgf", "../other0/secret.sgf"):
        assert get(server, "open", collection=name, name=other).status_code == 400
    assert requests.get(f"{server.url}/%2e%2e/app.py").status_code == 404


def test_a_handicap_that_the_file_only_names_is_on_the_first_board(server):
    opened = requests.post(f"{server.url}/api/open", data="(;SZ[19]HA[2];W[aa])").json()
    line = [opened["game"]["nodes"][0]["properties"]]
    position = post(server, "position", line=line, colour=2).json()
    assert (sum(position["stones"]), position["to_move"]) == (2, 2)


def test_uploads_and_searches_have_limits(server):
    assert requests.post(f"{server.url}/api/open", data=b" " * (MOST_BYTES + 1)).status_code == 413
    assert "visits" in post(server, "search", **LONG_SEARCH | {"visits": 10**6}).json()["error"]
    first, second, *_ = (post(server, "search", **LONG_SEARCH).json() for _ in range(MOST_KEPT + 1))
    assert post(server, f"reports/{first}").json() == {"is_lost": True}
    assert not post(server, f"reports/{second}").json()["report"]["is_done"]
    wait_for(lambda: idles(server.process), 20)


def test_a_long_review_sends_each_point_only_when_it_changes(server):
    line = [{"SZ": ["5"]}, *[{"B": [""]}, {"W": [""]}] * 1000]
    points = [point for each in reports(server, "review", line=line) for point in each["points"]]
    assert {point["turn"] for point in points} == set(range(2001))
    assert len(points) < 2.1 * 2001


def test_an_unfinished_review_is_not_exported(server):
    nodes, review = [{"parent": -1, "properties": {}}], {"caveats": [], "progress": 0.5}
    refused = post(server, "sgf", nodes=nodes, size=9, review=review)
    assert refused.json() == {"error": "The review has not finished."}


@pytest.mark.parametrize(("rules", "name"), [("new-zealand", "NZ"), ("ing", "GOE"), ("aga", "AGA")])
def test_rules_are_saved_under_their_names_in_the_sgf_specification(server, rules, name):
    game = post(server, "new", size=9, komi=7, handicap=0, rules=rules).json()
    assert f"RU[{name}]" in post(server, "sgf", nodes=game["nodes"], size=9).text


def test_half_of_a_surrogate_pair_is_no_fault_of_the_server(server):
    root = {"SZ": ["9"], "C": ["a\ud800b"]}
    assert "C[a?b]" in post(server, "sgf", nodes=[{"parent": -1, "properties": root}], size=9).text
    assert post(server, "position", line=[root | {"KM": ["\ud800"]}]).status_code == 400
    assert post(server, "move", line=[root], player="\ud800").status_code == 400


def test_a_dropped_upload_and_ctrl_c_print_nothing():
    with serving("--player=uct", stderr=subprocess.PIPE) as served:
        with socket.create_connection(("127.0.0.1", served.port)) as client:
            client.sendall(
                b"POST /api/open HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n(;"
            )
        assert get(served, "about").ok
        key = post(served, "search", **LONG_SEARCH).json()
        with socket.create_connection(("127.0.0.1", served.port)) as client:
            client.sendall(f"POST /api/reports/{key} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            served.process.send_signal(signal.SIGINT)
            assert served.process.communicate()[1] == b""


@pytest.mark.parametrize(
    ("rules", "toggled", "result"),
    [("Chinese", [], "B+4.5"), ("Japanese", [], "B+5.5"), ("Chinese", [5], "W+6.5")],
)
def test_the_count_takes_off_dead_stones(server, rules, toggled, result):
    """Black's wall has ten points behind it, with a white stone among them. White's has five."""
    root = {"SZ": ["5"], "KM": ["0.5"], "RU": [rules], "AB": ["ca:ce"], "AW": ["da:de", "ab"]}
    assert post(server, "count", line=[root], toggled=toggled).json()["result"] == result


def test_a_workspace_offers_its_games_and_generations(zero_smoke):
    with serving(zero_smoke) as served:
        collections = get(served, "about").json()["collections"]
        assert {"tournament/sgf", "zero-1-2/games/0001"} <= set(collections)
        game = get(served, "open", collection="zero-1-2/games/0001", name="game-4").json()["game"]
        assert game["about"]["black"] == "self-play"
        line, player = [game["nodes"][0]["properties"]], "This run, generation 3"
        *_, last = reports(served, "search", line=line, player=player, visits=20, inside=True)
        assert (last["visits"], len(last["values"])) == (20, 26)


def test_an_opponent_is_loaded_again_when_its_weights_change(tmp_path):
    def reply():
        line = [{"SZ": ["9"]}, {"B": ["cc"]}]
        return post(served, "move", line=line, player="This run, policy-value").json()

    shutil.copytree(PRETRAINED / "policy-value", model := tmp_path / "out/policy-value")
    with serving(tmp_path, "--player=uct") as served:
        assert "action" in reply()
        (model / "model.safetensors").write_bytes(b"no weights")
        assert "damaged" in reply()["error"]


def test_games_that_are_links_into_a_shared_dvc_cache_are_listed(tmp_path):
    (root := tmp_path / "workspace").mkdir()
    (root / "games").mkdir()
    (root / "games/a.sgf").write_text("(;SZ[9]RE[B+R])")
    run("dvc", "init", "--no-scm", cwd=root)
    with (root / ".dvc/config").open("a") as config:
        config.write("[cache]\n    dir = ../../team-cache\n    type = symlink\n")
    run("dvc", "add", "games", cwd=root)
    assert (root / "games/a.sgf").resolve().is_relative_to(tmp_path / "team-cache")
    with serving(root, "--player=uct") as served:
        assert get(served, "games", collection="games").json()["titles"] == {"a.sgf": "a.sgf, B+R"}


def test_a_missing_or_damaged_game_is_one_line(tmp_path):
    (tmp_path / "bad.sgf").write_text("(;B[")
    assert "does not exist" in refusal("web", tmp_path / "none.sgf")
    assert "broken SGF" in refusal("web", tmp_path / "bad.sgf")
