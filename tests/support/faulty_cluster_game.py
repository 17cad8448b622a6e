"""A game against GNU Go under a clock, while a Ray node is killed and another joins.

It is a program of its own, since a process can join only one cluster.
"""

import json
import threading

import psutil

from keima.arena.referee import Conditions, play_game
from keima.arena.schedule import ScheduledGame
from keima.players.engine.go_bot import GoBot
from keima.players.parsing import parse_player
from support.ray_cluster import check_counts, outward, ray_cluster, sockets

ready, visits, addresses = [], [], set()

with ray_cluster(1, 1) as (cluster, nodes):
    move = GoBot.move

    def move_and_check(bot, *arguments):
        if len(ready) == 1:
            addresses.update(outward(sockets()))
        action = move(bot, *arguments)
        visits.append(int(check_counts(bot.session.tree)[0][0]))
        ready.append(bot.session.models.workers.ready)
        if len(ready) == 2:  # it dies in the middle of the next search
            threading.Timer(0.1, kill, [nodes[0]]).start()
        return action

    def kill(node):
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        for process in [*raylet.children(recursive=True), raylet]:
            process.kill()

    def replace_the_dead(bot, state):
        """Off the clock, since Ray can start a node only from the main thread."""
        if ready[-1:] == [1] and nodes[0] in cluster.worker_nodes:
            cluster.remove_node(nodes[0], allow_graceful=False)
            cluster.add_node(num_cpus=1)

    GoBot.move, GoBot.prepare = move_and_check, replace_the_dead
    keys = f"cluster={cluster.address},rollout_workers=1,network_workers=1,resign=-1"
    specs = {
        "Keima": parse_player(f"alphago,from=shipped,{keys}"),
        "GNU Go": parse_player("gnugo,level=1"),
    }
    game = ScheduledGame(0, "Keima", "GNU Go", ())
    played = play_game(game, specs, Conditions(size=9, clock=45), None)
    import ray

    ray.shutdown()

summary = {"result": played.record.result, "reason": played.reason, "ready": ready}
print(json.dumps(summary | {"visits": visits, "outward": list(addresses)}))
