"""Play a folder's RL policy against its SL policy, as the rl-policy stage does at its end.

python benchmarks/rl_against_sl.py src/keima/pretrained/9x9 --openings 500
"""

import argparse
import json
from pathlib import Path

from keima.base.settings import Resources
from keima.networks.hardware import Hardware
from keima.networks.networks import PolicyNetwork
from keima.networks.torch_backend import network_evaluator
from keima.stages.rl_policy import rl_against_sl


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="The folder with rl-policy and sl-policy.")
    parser.add_argument("--openings", type=int, default=500, help="Each has two games a match.")
    parser.add_argument("--komi", type=float, default=7.5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    hardware = Hardware.for_play(Resources())
    rl, sl = (
        network_evaluator(PolicyNetwork.load(options.folder / name), hardware)
        for name in ("rl-policy", "sl-policy")
    )
    results = rl_against_sl(rl, sl, options.komi, options.openings, options.seed)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
