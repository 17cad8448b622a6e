"""A GTP engine that plays one stone, and then misbehaves as its argument says."""

import sys
import time

has_moved = False
for line in sys.stdin:
    answer = ""
    if line.startswith("genmove"):
        if has_moved and sys.argv[1] == "crash":
            sys.exit(1)
        if has_moved:
            time.sleep({"hang": 600, "dawdle": 1.5}.get(sys.argv[1], 0))
        answer = "pass" if has_moved and sys.argv[1] == "dawdle" else "A1"
        answer, has_moved = "[bold]" if has_moved and sys.argv[1] == "babble" else answer, True
    print(f"= {answer}\n", flush=True)
