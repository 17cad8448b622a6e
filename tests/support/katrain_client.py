"""Analyses a game with KaTrain's own engine class, and prints Black's lead after each move."""

import json
import sys
import threading
from types import SimpleNamespace

from katrain.core.constants import OUTPUT_ERROR
from katrain.core.engine import KataGoEngine
from katrain.core.game import KaTrainSGF

command, file = sys.argv[1:]
errors, finished = [], threading.Semaphore(0)
config = {"altcommand": command, "max_visits": 8, "max_time": 8, "wide_root_noise": 0.04}
config |= {"_enable_ownership": True, "allow_recovery": False}
application = SimpleNamespace(
    log=lambda message, level=None: level == OUTPUT_ERROR and errors.append(message),
    update_state=lambda *_, **__: None,
)
engine, nodes = KataGoEngine(application, config), [KaTrainSGF.parse_file(file)]
while nodes[-1].children:
    nodes.append(nodes[-1].children[0])

for node in nodes:

    def receive(analysis, is_partial, node=node):
        node.set_analysis(analysis, partial_result=is_partial)
        if not is_partial:
            finished.release()

    engine.request_analysis(node, receive, report_every=0.5)
assert all(finished.acquire(timeout=120) for _ in nodes), errors
figures = [[n.score, sum(n.ownership), len(n.policy), len(n.candidate_moves)] for n in nodes]
print(json.dumps({"errors": errors, "nodes": figures}))
engine.shutdown(finish=False)
