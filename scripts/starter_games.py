"""Make the starter games: 9x9 games that KataGo plays against itself, packed like a KGS archive.

    python scripts/starter_games.py --katago PATH --network PATH --out DIR

The shipped archive came from KataGo 1.16.4 with the network g170-b6c96-s175395328-d26788732.
KataGo seeds its own games, so another run gives other games of the same kind.
"""

import argparse
import io
import os
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

# A few visits a move are enough for strong 9x9 play. The temperatures make the openings differ.
CONFIG = """
numBots = 2
botName0 = first
botName1 = second
numGamesTotal = {games}
numGameThreads = {threads}
numEigenThreadsPerModel = {threads}
numSearchThreads = 1
nnModelFile = {network}
nnMaxBatchSize = {threads}
nnCacheSizePowerOfTwo = 18
nnMutexPoolSizePowerOfTwo = 12
nnRandomize = true
maxVisits = 4
chosenMoveTemperatureEarly = 1.0
chosenMoveTemperatureHalflife = 12
chosenMoveTemperature = 0.2
initGamesWithPolicy = true
policyInitAreaProp = 0.06
policyInitAreaTemperature = 1.5
compensateAfterPolicyInitProb = 0.0
bSizes = 9
bSizeRelProbs = 1
koRules = POSITIONAL
scoringRules = AREA
taxRules = NONE
multiStoneSuicideLegals = false
hasButtons = false
komiMean = 7.5
handicapProb = 0.0
handicapCompensateKomiProb = 0.0
allowResignation = false
resignThreshold = -0.95
resignConsecTurns = 6
maxMovesPerGame = 200
logSearchInfo = false
logMoves = false
logGamesEvery = 100
logToStdout = true
"""

HEADER = (
    "(;GM[1]FF[4]CA[UTF-8]SZ[9]KM[7.5]RU[Chinese]PB[KataGo b6c96]PW[KataGo b6c96]"
    "GC[Engine-played]RE[{result}]\n"
)


def play(katago: Path, network: Path, games: int, folder: Path) -> None:
    """Leave KataGo's records in `folder`, one game a line."""
    config = folder / "match.cfg"
    config.write_text(CONFIG.format(games=games, threads=os.cpu_count(), network=network))
    subprocess.run([katago, "match", "-config", config, "-sgf-output-dir", folder], check=True)


def finished_games(folder: Path) -> list[str]:
    """The distinct games that have a result, without KataGo's comments."""
    games = {}
    for path in sorted(folder.glob("*.sgfs")):
        for line in path.read_text().splitlines():
            if result := re.search(r"RE\[([BW]\+[\d.]+)\]", line):
                moves = "".join(re.findall(r";[BW]\[[a-i]*\]", line))
                games[moves] = HEADER.format(result=result[1]) + moves + ")\n"
    return list(games.values())


def pack(games: list[str], out: Path) -> None:
    with tarfile.open(out / f"starter-9-{len(games)}-.tar.gz", "w:gz") as archive:
        for number, game in enumerate(games, 1):
            member = tarfile.TarInfo(f"starter/{number:04}.sgf")
            member.size = len(game)
            archive.addfile(member, io.BytesIO(game.encode()))


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the starter games with KataGo.")
    parser.add_argument("--katago", type=Path, required=True)
    parser.add_argument("--network", type=Path, required=True)
    parser.add_argument("--games", type=int, default=4000)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        play(arguments.katago, arguments.network, arguments.games, Path(folder))
        pack(finished_games(Path(folder)), arguments.out)


if __name__ == "__main__":
    main()
