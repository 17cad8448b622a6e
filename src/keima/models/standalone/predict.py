"""Check that this exported network gives the expected outputs, and predict a move in Go."""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

if __package__:
    from . import encoder
else:  # this file is run as a script, or imported from its own folder
    import encoder  # type: ignore[import-not-found, no-redef]

GRAPH, VECTORS = "model.onnx", "test_vectors.json"
TOLERANCE = 1e-3


class Predictor:
    """An exported Go network, loaded from `folder`, which makes predictions without any search."""

    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it must be set before the import
        import onnxruntime

        self.folder = Path(folder)
        graph = (self.folder / GRAPH).read_bytes()
        self.session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map

    def predict(
        self,
        moves: Sequence[str],
        size: int | None = None,
        komi: float | None = None,
        handicap: Sequence[str] = (),
    ) -> dict[str, Any]:
        """Return the predictions for the side to move after `moves`, such as ["D4", "pass"].

        The result has those of `move`, `policy`, `value`, `score` and `ownership` that the network
        predicts. `size` and `komi` default to those that the network was trained on. `handicap` has
        the points of Black's handicap stones. Raise ValueError for an illegal move, or for a size,
        komi or handicap that the network does not support.
        """
        size = int(self.metadata["size"]) if size is None else size
        komi = float(self.metadata.get("komi", 7.5)) if komi is None else komi
        self._check_game(size, komi, handicap)
        boards = encoder.game(moves, size, handicap)
        found: dict[str, Any] = self.run(boards, komi)
        if "policy" in found:
            logits = np.full(size**2 + 1, -1e20, np.float32)  # pass, for a policy that lacks it
            logits[: len(found["policy"])] = found["policy"]
            logits[~legal_actions(boards)] = -np.inf
            odds = np.exp(logits - logits.max())
            found["policy"] = odds / odds.sum()
            found["move"] = encoder.to_vertex(int(odds.argmax()), size)
        return found

    def planes(self, boards: Sequence[encoder.Board]) -> NDArray[np.uint8]:
        """Return the network's input for a game's last board, as [plane, row, column]."""
        return encoder.ENCODERS[self.metadata["encoder"]](boards)[: int(self.metadata["planes"])]

    def run(self, boards: Sequence[encoder.Board], komi: float) -> dict[str, NDArray[np.float32]]:
        """Return the ONNX model's raw outputs for the last of a game's `boards`, by name."""
        given = komi if boards[-1].to_move == encoder.BLACK else -komi
        known = {"planes": [self.planes(boards)], "komi": [given]}
        names = [each.name for each in self.session.get_inputs()]
        batches = self.session.run(None, {n: np.array(known[n], np.float32) for n in names})
        outputs = self.session.get_outputs()
        return {each.name: batch[0] for each, batch in zip(outputs, batches, strict=True)}

    def check(self) -> int:
        """Run the example games of `test_vectors.json`, and return how many there are.

        Raise ValueError if the planes, legal moves or outputs for one differ from those in the
        file.
        """
        vectors = json.loads((self.folder / VECTORS).read_text(encoding="utf-8"))
        for number, vector in enumerate(vectors):
            boards = encoder.game(vector["moves"], vector["size"], vector["handicap"])
            outputs = self.run(boards, vector["komi"])
            is_right = {
                "planes": [digits(plane) for plane in self.planes(boards)] == vector["planes"],
                "legal": digits(legal_actions(boards)) == vector["legal"],
            }
            for name, expected in vector["outputs"].items():
                is_right[name] = difference(np.array(expected), outputs[name]) <= TOLERANCE
            if wrong := [name for name in is_right if not is_right[name]]:
                raise ValueError(f"test vector {number} is not reproduced: {', '.join(wrong)}")
        return len(vectors)

    def _check_game(self, size: int, komi: float, handicap: Sequence[str]) -> None:
        least, most = int(self.metadata["min_size"]), int(self.metadata["max_size"])
        if not least <= size <= most:
            sizes = f"{least}x{least}" if least == most else f"boards from {least} to {most}"
            raise ValueError(f"a network for {sizes} cannot read {size}x{size}")
        if not np.isfinite(komi):
            raise ValueError("the komi must be a finite number")
        own = float(self.metadata.get("komi", komi))
        if self.metadata["even_games_only"] == "true" and (len(handicap) > 1 or komi != own):
            raise ValueError(f"this network knows only even games at komi {own:g}")


def legal_actions(boards: Sequence[encoder.Board]) -> NDArray[np.bool_]:
    """Return whether each action is legal on a game's last board, under positional superko."""
    return np.array([encoder.legal(boards, action) for action in range(boards[-1].size ** 2 + 1)])


def digits(bits: NDArray[Any]) -> str:
    """Return an array of zeros and ones as one string, such as "0110", row by row."""
    return "".join("1" if bit else "0" for bit in bits.flat)


def difference(expected: NDArray[Any], found: NDArray[Any]) -> float:
    """Return the largest difference between corresponding elements of two arrays.

    Where the expected value's magnitude is above 1, the difference is divided by that magnitude.
    """
    return float(np.max(abs(expected - found) / np.maximum(abs(expected), 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("moves", nargs="*", help="the moves so far, such as D4 C3 pass")
    parser.add_argument("--size", type=int, help="the board size (default: the network's)")
    parser.add_argument("--komi", type=float, help="the komi (default: the network's)")
    parser.add_argument("--handicap", default="", help="Black's handicap stones, such as 'D4 Q16'")
    parser.add_argument("--json", action="store_true", help="print every output, as JSON")
    options = parser.parse_args()
    moves, handicap = " ".join(options.moves).split(), options.handicap.split()
    try:
        predictor = Predictor()
        count = predictor.check()
        found = predictor.predict(moves, options.size, options.komi, handicap)
    except (ValueError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    if options.json:
        print(json.dumps({name: np.asarray(each).tolist() for name, each in found.items()}))
        return
    print(f"All {count} test vectors are reproduced.")
    if "move" in found:
        print(f"move   {found['move']}, with a probability of {found['policy'].max():.1%}")
    for name in ("value", "score"):
        if name in found:
            print(f"{name}  {found[name]:+.2f}")


if __name__ == "__main__":
    main()
