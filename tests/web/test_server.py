import json

import psutil
import pytest
import requests
from support.commands import refusal, wait_for
from support.web import idles, serving

from keima.frontends.web.app import MOST_SEARCHES
from keima.frontends.web.guard import MOST_BYTES

LONG_SEARCH = {"line": [{"SZ": ["19"]}], "visits": 20_000}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    given, other = tmp_path_factory.mktemp("given"), tmp_path_factory.mktemp("other")
    (given / "own.sgf").write_text("(;SZ[19]HA[2];W[aa])")
    (other / "secret.sgf").write_text("(;SZ[9]C[secret])")
    (given / "link.sgf").symlink_to(other / "secret.sgf")
    (given / "folder").symlink_to(other)
    with serving(given, "--player=alphago,from=shipped,threads=1") as served:
        yield served


def post(server, path, **content):
    return requests.post(f"{server.url}/api/{path}", json=content)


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
    assert len(requests.get(f"{server.url}/api/about").json()["collections"]) == 1
    assert requests.get(f"{server.url}/api/collections/0").json() == ["own.sgf"]
    for path in ("api/collections/0/1", "api/collections/0/-1", "%2e%2e/app.py"):
        assert requests.get(f"{server.url}/{path}").status_code in (400, 404)


def test_a_handicap_that_the_file_only_names_is_on_the_first_board(server):
    root = requests.get(f"{server.url}/api/collections/0/0").json()["nodes"][0]["properties"]
    position = post(server, "position", line=[root], colour=2).json()
    assert (sum(position["stones"]), position["to_move"]) == (2, 2)


def test_uploads_and_searches_have_limits(server):
    assert requests.post(f"{server.url}/api/open", data=b" " * (MOST_BYTES + 1)).status_code == 413
    assert "visits" in post(server, "search", **LONG_SEARCH | {"visits": 10**6}).json()["error"]
    url, count = f"{server.url}/api/search", MOST_SEARCHES + 1
    responses = [requests.post(url, json=LONG_SEARCH, stream=True) for _ in range(count)]
    lines = [each.iter_lines() for each in responses]
    assert ["error" in json.loads(next(each)) for each in lines] == [False] * MOST_SEARCHES + [True]
    for each in responses:
        each.close()
    wait_for(lambda: idles(server.process), 20)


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
        about = requests.get(f"{served.url}/api/about").json()
        assert {"tournament/sgf", "zero-1-2/games/0001"} <= set(about["collections"])
        number = about["collections"].index("zero-1-2/games/0001")
        game = requests.get(f"{served.url}/api/collections/{number}/3").json()
        assert game["about"]["black"] == "self-play"
        player = [each["name"] for each in about["players"]].index("This run, generation 3")
        line = [game["nodes"][0]["properties"]]
        report = post(served, "search", line=line, player=player, visits=20, inside=True)
        last = json.loads(report.text.splitlines()[-1])
        assert (last["visits"], len(last["values"])) == (20, 25)


def test_a_missing_or_damaged_game_is_one_line(tmp_path):
    (tmp_path / "bad.sgf").write_text("(;B[")
    assert "does not exist" in refusal("web", tmp_path / "none.sgf")
    assert "broken SGF" in refusal("web", tmp_path / "bad.sgf")
