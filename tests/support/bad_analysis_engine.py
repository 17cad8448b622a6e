"""An analysis engine that answers so many queries, and then misbehaves as its argument says.

    python bad_analysis_engine.py FAULT ANSWERS

Its lead is the query's komi, and it answers each pair of queries in reverse if FAULT is `reverse`.
"""

import json
import sys
import time

fault, answers, held = sys.argv[1], int(sys.argv[2]), []
if fault == "deaf":
    time.sleep(600)
for number, line in enumerate(sys.stdin):
    query = json.loads(line)
    points = query["boardXSize"] ** 2
    answer = {
        "id": query["id"],
        "rootInfo": {"winrate": 0.75, "scoreLead": query["komi"], "scoreStdev": 10},
        "policy": [1 / (points + 1)] * (points + 1),
        "ownership": [0.123456789] * points,
    }
    if number >= answers:
        if fault == "crash":
            sys.exit("The model file is damaged")
        if fault == "hang":
            time.sleep(600)
        answer = {
            "refuse": {"id": query["id"], "error": "Illegal move\n7", "field": "moves"},
            "babble": "= hello",
            "short": answer | {"policy": [1]},
            "nan": answer | {"ownership": [float("nan")] * points},
        }.get(fault, answer)
    held.insert(0, answer)
    if fault != "reverse" or len(held) == 2:
        print(json.dumps({"id": query["id"], "warning": "Unused field", "field": "x"}))
        print(*map(json.dumps, held), sep="\n", flush=True)
        held = []
