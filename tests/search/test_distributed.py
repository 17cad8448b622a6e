import time
from dataclasses import replace

import numpy as np
import pytest
from support.ray_cluster import check_counts

from keima.go import BLACK
from keima.go.coordinates import from_vertex
from keima.go.match_state import MatchState
from keima.players.engine.go_session import GoSession
from keima.players.parsing import parse_player
from keima.search.jobs import answer

PLAYERS = ["alphago", "alphago,rollout_share=0.2", "alphago,uses=rvp", "alphago,uses=vp"]


class Unreliable:
    """Workers in this process, which answer in any order, and lose or never end some jobs."""

    def __init__(self, search, lost=0.0, hangs=False):
        self._search, self._lost, self._hangs = search, lost, hangs
        self._jobs, self._rng, self.most_leaves = {}, np.random.default_rng(0), 0

    def room(self, kind):
        return 8

    def send(self, job):
        self._jobs[ticket := object()] = job
        values = (each.paths < 0 for each in self._jobs.values() if each.kind == job.kind)
        self.most_leaves = max(self.most_leaves, sum(each.sum() for each in values))
        return ticket

    def receive(self, seconds):
        if self._hangs:
            time.sleep(seconds)
            return []
        job = self._jobs.pop(ticket := list(self._jobs)[self._rng.integers(len(self._jobs))])
        is_lost = self._rng.random() < self._lost
        return [
            (ticket, None if is_lost else answer(job, self._search.root, self._search.evaluators))
        ]

    def refresh(self):
        pass


def session_of(player, state, sims=2000, **faults):
    local = parse_player(f"{player},from=shipped", size=state.size).bot().session
    workers = Unreliable(local.batched(state, BLACK), **faults)
    settings = local.settings.model_copy(update={"in_flight": 40, "sims": sims})
    session = GoSession(replace(local.models, workers=workers), settings)
    session.set_state(state, BLACK)
    return session, workers


@pytest.mark.parametrize("player", PLAYERS)
def test_lost_jobs_cost_no_count_and_leave_no_virtual_loss(player):
    session, workers = session_of(player, state := MatchState(9), lost=0.3)
    for _ in range(2):
        assert session.run(300) == 300
        visits, values, _ = check_counts(session.tree)
        assert player != PLAYERS[0] or (visits == values).all()
        for _ in range(2):
            state = state.after(state.to_move, session.candidates()[0].action)
            session.set_state(state, state.to_move)
    assert 16 < workers.most_leaves <= 40


@pytest.mark.parametrize("player", PLAYERS[:3])
@pytest.mark.parametrize("komi", [-50, 50])
def test_it_values_a_decided_game_for_the_side_to_move(player, komi):
    session, _ = session_of(player, MatchState(9, komi), lost=0.1)
    session.run(100)
    assert session.candidates()[0].value * -np.sign(komi) > 0.4


def test_a_small_search_has_few_leaves_in_flight():
    session, workers = session_of("alphago", MatchState(9), sims=600)
    session.run(600)
    assert 8 <= workers.most_leaves <= 12


def test_it_takes_the_large_group_that_is_in_atari():
    black = tuple(from_vertex(v, 9) for v in ["C6", "D6", "E6", "F6", "B5", "C4", "D4", "E4", "F4"])
    white = tuple(
        from_vertex(v, 9) for v in ["C5", "D5", "E5", "F5", "G6", "G4", "H7", "H3", "G8", "G2"]
    )
    session, _ = session_of(
        "alphago,uses=rvp", MatchState(9, 7.5, "chinese", black, white), lost=0.1
    )
    session.run(400)
    assert session.candidates()[0].action == from_vertex("G5", 9)


def test_workers_that_never_answer_are_left_when_the_time_is_up():
    session, _ = session_of("alphago", MatchState(9), hangs=True)
    session.think(time.monotonic(), 0.05, 0.05)
    assert session.candidates()[0].visits
    check_counts(session.tree)


def test_a_job_may_take_longer_than_a_slice_of_the_search():
    session, workers = session_of("alphago", MatchState(9), hangs=True)
    session.run(seconds=0.01)
    workers._hangs, sent = False, session.tree.in_flight
    assert session.run(sent) == sent > 8
