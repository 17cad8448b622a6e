import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.commands import free_port, refusal, run
from support.games import starter_records, tar_bytes

from keima import KeimaError
from keima.data.download import download, list_archives
from keima.go.sgf import write_sgf

OLD, NEW = "KGS-2018_12-19-2-.tar.gz", "KGS-2019_01-19-300-.tar.gz"


def archive(games):
    return tar_bytes({f"{n}.sgf": write_sgf(starter_records()[n]) for n in range(games)})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server, self.path.rpartition("/")[2]
        if name not in site.files:
            self.send_error(404)
            return
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if site.has_ranges else 0
        site.requests.append((name, start))
        body = site.files[name][start:]
        self.send_response(206 if start else 200 if body else 416)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: site.hangs_up_after])

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), Handler)
    page = "".join(f'<a href="files/{name}">' for name in (NEW, OLD, NEW.replace("tar.gz", "zip")))
    server.files = {"": page.encode(), OLD: archive(2), NEW: archive(300)}
    server.requests, server.has_ranges, server.hangs_up_after = [], True, None
    server.url = f"http://127.0.0.1:{server.server_port}/"
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def held(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_real_page_lists_the_real_archives(public_data):
    page = (public_data / "kgs" / "kgs_index.html").read_text()
    archives = list_archives(page, "https://u-go.net/gamerecords/")
    assert {path.name for path in public_data.glob("kgs/*.gz")} <= {a.name for a in archives}
    assert archives[0].url == "https://dl.u-go.net/gamerecords/KGS-2001-19-2298-.tar.gz"


def test_the_command_fetches_only_what_is_missing_or_damaged(site, tmp_path):
    run("keima", "download", "--url", site.url, "--out", tmp_path, "--period", "2018")
    assert held(tmp_path) == {OLD: site.files[OLD]}
    (tmp_path / NEW).write_bytes(site.files[NEW][:-9])
    site.requests.clear()
    download(tmp_path, site.url)
    assert site.requests == [("", 0), (NEW, 0)]
    assert held(tmp_path) == {name: site.files[name] for name in (OLD, NEW)}


def test_a_broken_connection_is_resumed(site, tmp_path):
    site.hangs_up_after = 20_000
    download(tmp_path, site.url, ["2019"])
    assert held(tmp_path) == {NEW: site.files[NEW]}
    assert site.requests[-1][1] > 0


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("part", [lambda whole: whole[:99], lambda whole: whole, lambda _: b"junk"])
def test_any_leftover_part_ends_as_the_whole_archive(site, tmp_path, has_ranges, part):
    site.has_ranges = has_ranges
    (tmp_path / f"{NEW}.part").write_bytes(part(site.files[NEW]))
    download(tmp_path, site.url, ["2019_01"])
    assert held(tmp_path) == {NEW: site.files[NEW]}


def test_an_archive_with_too_few_games_is_not_kept(site, tmp_path):
    site.files[OLD] = archive(1)
    with pytest.raises(KeimaError, match="not a whole archive of 2 games"):
        download(tmp_path, site.url)
    assert held(tmp_path) == {}


def test_a_wrong_address_or_period_gets_one_line(site, tmp_path):
    command = ("download", "--out", tmp_path / "new", "--url")
    assert "HTTP 404" in refusal(*command, site.url + "missing")
    assert "connection failed" in refusal(*command, f"http://127.0.0.1:{free_port()}/")
    assert "2018_12 to 2019_01" in refusal(*command, site.url, "--period", "1999")
    assert held(tmp_path) == {}
