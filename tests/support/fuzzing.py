"""Properties that hold for any bytes. The tests feed them seeded input, and so does the fuzzer."""

import io
import math
import re
import tempfile
import threading
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from keima import KeimaError
from keima._native import convolution, engine, go, rollout, search, shuffle
from keima.data.archives import Source, sgf_files
from keima.data.ingest import filtered
from keima.data.settings import Filters
from keima.frontends.protocols.gtp.commands import Commands
from keima.frontends.protocols.gtp.protocol import Connection, GtpError, identity, read_words
from keima.frontends.protocols.uci import UciServer
from keima.go import Game, legal_moves, sensible_moves
from keima.go.game_file import load_game
from keima.go.planes import encode, encode_history
from keima.go.record import Record
from keima.go.sgf import read_sgf, write_sgf
from keima.players.parsing import parse_player
from support.games import tar_bytes, zip_bytes
from support.server_records import RECORDS

_GAME = "(;GM[1]SZ[9]KM[6,5]HA[2]BR[3d]DT[2020-1-2]PB[a\\]b]RE[W+3.5]AB[cc][dd:ee];W[aa];B[tt])"
_FILTERS = Filters(least_rank="30k", first_date="1000-01-01", results=["points"])


def sgf(content):
    """Every game is rejected with a reason, or else survives being written and read again."""
    games = list(read_sgf(content))
    assert games
    for game in games:
        if isinstance(game, Record):
            filtered(game, _FILTERS)
            assert list(read_sgf(write_sgf(game).encode())) == [game]
        else:
            assert f"{game.reason}{game.detail}".encode()


def server_record(content):
    """A GIB, NGF or UGF record has the properties of an SGF file."""
    sgf(content)


def archive(content):
    """An archive gives files, or is refused in one line."""
    name = "a.zip" if content.startswith(b"PK") else "a.tar"
    with tempfile.TemporaryDirectory() as folder, suppress(KeimaError):
        (path := Path(folder, name)).write_bytes(content)
        assert all(member.encode() for member, _ in sgf_files(Source(name, path)))


def gtp(content):
    """Each command gets one framed answer, fails only on purpose, and changes nothing if so."""
    answers, surprises = io.StringIO(), []
    channel = Connection(answers)
    channel.is_quiet = lambda: False  # as if the next command were waiting
    commands = Commands(
        parse_player("uct,sims=2,memory_mb=1"), channel, "chinese", identity("Keima", "1")
    )
    commands.boardsize("5")

    def watched(handler):
        def call(*arguments):
            try:
                return handler(*arguments)
            except Exception as error:
                surprises.extend([] if isinstance(error, GtpError) else [error])
                raise

        call.__wrapped__ = handler
        return call

    table = {name: watched(h) for name, h in commands.table.items() if name != "loadsgf"}
    for words in filter(None, map(read_words, content.split(b"\n"))):
        number, before = words[0] if re.fullmatch("[0-9]+", words[0]) else "", commands._state
        answers.seek(answers.truncate(0))
        channel.obey(table, words)
        assert not surprises, surprises
        assert re.fullmatch(rf"[=?]{number}( .*)?\n(.+\n)*\n", answers.getvalue())
        assert answers.getvalue()[0] == "=" or commands._state == before
        commands._state.game()


def game_file(content):
    """A file is refused in one line, or else every one of its positions can be set up."""
    with tempfile.TemporaryDirectory() as folder, suppress(KeimaError):
        (path := Path(folder, "a.sgf")).write_bytes(content)
        state, _ = load_game(path, "chinese")
        for moves in range(0, len(state.moves) + 1, len(state.moves) // 20 + 1):
            encode_history([state.until(moves).game()])


def uci(content, game="chess"):
    """Each `go` gets one answer, and no thread fails. Searches are cut to two simulations."""
    lines, answers = content.decode(errors="replace").split("\n"), io.StringIO()
    server, failures = UciServer(game, parse_player("uniform,sims=2"), answers), []
    go, count = server._go, []
    server._go = lambda words: (count.append(1), go(words))
    hook, threading.excepthook = threading.excepthook, failures.append
    try:
        server.serve(lines)
    finally:
        threading.excepthook = hook
    assert not failures, failures
    assert len(re.findall("^(bestmove|checkmate) ", answers.getvalue(), re.M)) == len(count)


def usi(content):
    uci(content, "shogi")


def native(content):
    """No call to the core crashes, and those that it accepts agree with each other."""
    draw = _Draws(content)
    with suppress(ValueError):
        game = Game(
            draw.below(17) + 4,
            draw.number(),
            black=draw.some(3, 100),
            white=draw.some(3, 100),
            first=draw.pick(1, 2, 1, 2, 1, 2, 0),
            ko=draw.pick("simple", "positional", "situational"),
        )
        policy = _policy(draw, game)
        while draw.left:
            with suppress(ValueError, IndexError):
                calls = (_play_any, _look, _replay, _roll, _tree, _search, _convolve, _shuffle)
                draw.pick(_play, _play, *calls)(draw, game, policy)


class _Draws:
    """Choices made from bytes. When the bytes run out, every choice is the first."""

    def __init__(self, content):
        self.left = list(reversed(content))

    def below(self, bound):
        length = 1 if bound <= 256 else 2
        return int.from_bytes(self.left.pop() if self.left else 0 for _ in range(length)) % bound

    def pick(self, *choices):
        return choices[self.below(len(choices))]

    def some(self, most, bound):
        return [self.below(bound) for _ in range(self.below(most + 1))]

    def number(self):
        return self.pick(*[0.5, 1.0, 0.0] * 8, -1.0, 7.5, 1e30, -1e30, 1e-40, math.nan, math.inf)

    def whole(self):
        return self.pick(*[1, 2, 3] * 6, 0, -1, 9, 2**31 - 1, -(2**31))


def _patterns(draw, game):
    played = rollout.played_patterns([game], np.array([draw.below(25)]))[0].tolist()
    keys = [[key] * (key != rollout.NO_PATTERN) + draw.some(2, 65536) for key in played]
    return [np.array(kind, np.uint64) for kind in keys]


def _policy(draw, game):
    features = rollout.FeatureSet(_patterns(draw, game))
    weights = np.random.default_rng(draw.below(256)).normal(size=(2, len(features)))
    return rollout.LinearPolicy(features, *(weights * draw.pick(1, 0, 50, 1e37)).astype(np.float32))


def _play(draw, game, _):
    for action in draw.some(30, game.pass_action + 3):
        is_legal, turn = game.is_legal(action - 1), game.turn
        with suppress(ValueError):
            game.play(action - 1)
        assert game.turn == turn + is_legal


def _play_any(draw, game, _):
    """As a file may, with suicide and repetition. Few points, so that both come about."""
    for action in draw.some(30, 2 * game.size):
        with suppress(ValueError):
            game.play(action, lenient=True, suicide=True)
    stones = game.stones().ravel()
    black, white = (np.flatnonzero(stones == colour).tolist() for colour in (1, 2))
    afresh = Game(game.size, black=black, white=white, first=game.to_move)
    liberties = slice(12, 20)
    assert (encode([game])[0, liberties] == encode([afresh])[0, liberties]).all()


def _look(draw, game, policy):
    legal, sensible = legal_moves([game])[0], sensible_moves([game])[0]
    assert legal.tolist() == [game.is_legal(point) for point in range(game.pass_action)]
    assert not (sensible & ~legal).any()
    logits = policy.logits([game], tree=bool(draw.below(2)))[0]
    assert np.isneginf(logits[game.stones().ravel() > 0]).all()
    assert (go.black_owners([game])[0][game.stones().ravel() == 1] == 1).all()
    features = rollout.FeatureSet(_patterns(draw, game))
    cells, _ = features.active([game], tree_rows=bool(draw.below(2)))
    assert sensible[cells].all()
    assert encode_history([game], draw.below(8))[0, :2].sum() == (game.stones() > 0).sum()
    planes = encode([game], draw.below(50) + 1, draw.below(9))[0]
    assert planes[:2].sum() == (game.stones() > 0).sum() or len(planes) < 2


def _replay(draw, game, _):
    spans = np.array([[draw.whole() - 1, draw.whole() - 1, draw.whole() - 1, draw.whole(), 1]])
    go.replay(game.size, np.array(game.actions, np.uint16), spans, np.float32([draw.number()]))


def _roll(draw, game, policy):
    outcomes, lengths = policy.rollouts([game], np.uint64([draw.below(256)]))
    assert abs(outcomes[0]) <= 1
    assert lengths[0] <= 3 * game.pass_action
    assert abs(engine.rollout_ownership(policy, game, draw.below(3) + 1, seed=0)).max() <= 1
    assert policy.draw_counts(game, draw.some(4, game.pass_action + 2), 5, seed=0).sum() == 5


def _tree(draw, *_):
    rule = draw.pick(*search.Rule)
    tree = search.Tree(rule, draw.number(), draw.number(), draw.whole())
    for _ in range(draw.below(30)):
        node = tree.select_many([-1])[0][0] if draw.below(4) else draw.whole()
        actions = np.int32(draw.some(4, 9))
        with suppress(ValueError, IndexError):
            tree.expand(node, actions, np.float32([draw.number() for _ in actions]))
            tree.backup(node, draw.number(), draw.pick(*search.Channel))
            tree.release([node])
        with suppress(ValueError, IndexError):
            leaves, _ = tree.select_many([draw.below(4) - 1])
            tree.release(leaves)
            tree.expand_and_backup(
                leaves,
                np.float32([[draw.number(), 0]]),
                *np.float32([[draw.number()], [draw.number()]]),
            )
            tree.advance(draw.below(9))
        assert tree.in_flight >= 0
    assert abs(tree.root_value()) <= 1.001


def _search(draw, game, policy):
    numbers = ("exploration", "mixing", "exploration_base", "score_weight", "reply_share")
    numbers += ("untried_reduction",)
    settings = {name: draw.number() for name in numbers}
    settings |= {n: draw.whole() for n in ("virtual_loss", "expansion_threshold", "symmetries")}
    flags = ("rollouts", "values", "priors", "joint", "resumes", "inherits_value")
    settings |= {name: bool(draw.below(2)) for name in flags}
    settings |= {"memory": draw.pick(1 << 20, 30_000, 1), "batch": draw.whole()}
    driver = engine.ThreadedSearch(policy, game, rule=draw.pick(*search.Rule), **settings)
    answer = draw.number()

    def device(is_value, games, seeds):
        logits = np.full((len(games), game.pass_action + 1), answer, np.float32)
        return logits.ravel(), logits[:, 0].copy(), logits[:, 1].copy()

    for _ in range(draw.below(3) + 1):
        driver.run(0, 0, 1, (device,), seed=0)
        before, count = driver.tree.visits(0), draw.below(6)
        driver.run(count, math.inf, draw.below(3) + 1, (device,), seed=0)
        assert driver.tree.visits(0) == before + count
        assert len(driver.tree.best_lines()) == len(driver.tree.root_scores())
        driver.advance(draw.pick(*driver.tree.root_moves()[0].tolist()))


def _convolve(draw, *_):
    boards, side = draw.below(4), draw.below(21)
    inputs, outputs = (draw.pick(16, 32, 48, 80, 0, 8) for _ in range(2))
    lanes = draw.pick(4, convolution.LANES, 5)
    features = np.ones((boards, side, side, inputs), np.float32)
    result = np.full((boards, side, side + draw.pick(0, 0, 0, 1), outputs), np.nan, np.float32)
    terms = np.zeros((36, inputs, outputs), np.float32)
    filters = convolution.Filters(terms, draw.pick(False, True), lanes)
    bias, skip = np.ones(outputs, np.float32), np.ones_like(result)
    convolution.convolve(features, filters, result, bias, skip, True, skip, draw.whole())
    assert (result == 2).all()
    threads, in_bf16 = draw.below(4), draw.pick(False, True)
    sums = np.zeros((threads, *terms.shape), np.float32)
    biases = np.zeros((threads, outputs), np.float32)
    convolution.add_weight_gradients(features, result, sums, biases, lanes, in_bf16)
    assert np.isfinite(sums).all()
    assert (biases.sum(0) == 2 * boards * side**2).all()


def _shuffle(draw, *_):
    count = abs(draw.whole())
    taken, symmetries = shuffle.draw(np.int64([draw.whole(), 2**62]), count, draw.below(256))
    assert ((taken >= 0) & (taken < count) & (symmetries < 8)).all()


def _script(*commands):
    return "\n".join(commands).encode()


_JAPANESE = write_sgf(replace(Record(5, 0.5, (6, 7, 25)), black="表", result="黒3目半勝ち"))

PROPERTIES = {
    sgf: [
        _GAME.encode(),
        f"text ({_GAME[2:]}(;C[a (b)];B[dd](;W[ee];AE[dd])(;W[ff]))(;HA[4];W[aa])".encode("utf-16"),
        _JAPANESE.replace("UTF-8", "SJIS").encode("shift_jis") * 2,
        "(;KM[375]RE[흑 반집승]WR[1급];B[pd];B[dp];W[];W[aa])".encode("euc-kr"),
    ],
    server_record: [each.encode() for each in RECORDS.values()],
    game_file: [
        b"(;SZ[9]HA[2];B[cc];B[gg];W[dd];AB[ee:ef]AE[dd]PL[W];W[ff];W[];AW[aa])",
        b"(;SZ[5]RU[NZ]AW[ab][bb];B[aa];W[ca];B[ba];W[aa];AE[aa:bb];B[aa])",
    ],
    uci: [
        _script("uci", "position startpos moves e2e4 e7e5", "go wtime 900 btime 9 winc 1", "quit"),
        _script("position fen 4k3/P7/8/8/3pP3/8/8/4K2R b K e3 0 1 moves d4e3", "go nodes 2"),
        _script("go ponder depth 1 searchmoves a2a3", "ponderhit", "go infinite", "stop"),
    ],
    usi: [
        _script("usi", "position startpos moves 7g7f 3c3d 8h2b+", "go byoyomi 100", "go mate 1"),
        _script("position sfen 4k4/9/4P4/9/9/9/9/9/4K4 b G2r18p 1 moves G*5b", "go movetime 9"),
        _script("position sfen 4k4/9/9/9/9/9/9/1+B7/4K4 w 2Sn 9", "go btime 5 binc 1", "gameover"),
    ],
    archive: [
        tar_bytes({"a.sgf": _GAME, "long/" * 30 + "é.sgf": _GAME}, ""),
        tar_bytes({"a.sgf": _GAME}),
        zip_bytes({"é.sgf": _GAME, "b.tgz": tar_bytes({"a.sgf": _GAME})}),
        zip_bytes({"a.sgf": _GAME}, zipfile.ZIP_BZIP2),
        zip_bytes({"a.sgf": _GAME}, zipfile.ZIP_LZMA),
    ],
    gtp: [
        _script("1 name\r", "# a", "komi 0.5", "play B C3", "play w pass", "genmove b", "undo"),
        _script("boardsize 7", "fixed_handicap 4", "kgs-rules japanese", "final_score"),
        _script("set_free_handicap A1 B2", "play W A2", "showboard", "final_status_list dead"),
        _script("time_settings 9 1 2", "time_left b 5 1", "lz-genmove_analyze b 0", "clear_board"),
        _script("kgs-time_settings byoyomi 0 5 3", "place_free_handicap 5", "lz-analyze w 1"),
        _script("play b A2", "play b B1", "kgs-genmove_cleanup w", "reg_genmove b", "9 quit"),
    ],
    native: [bytes([n + 1, 0, 0, 0]) + np.random.default_rng(n).bytes(400) for n in range(6)],
}
"""Each with the inputs to start from."""
