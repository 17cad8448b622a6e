import random

import pytest
from support.fuzzing import PROPERTIES


def mutated(examples, rng):
    """An example with a few pieces dropped, changed, or taken from another."""
    content = bytearray(rng.choice(examples))
    for _ in range(rng.randint(1, 4)):
        at, other = rng.randrange(len(content) + 1), rng.choice(examples)
        piece = other[(start := rng.randrange(len(other))) : start + rng.randint(1, 20)]
        content[at : at + rng.choice([0, 1, 1, 5])] = rng.choice([b"", rng.randbytes(1), piece])
    return bytes(content)


@pytest.mark.parametrize("holds_for", PROPERTIES, ids=lambda function: function.__name__)
def test_a_property_holds_for_seeded_input(holds_for):
    examples, rng = PROPERTIES[holds_for], random.Random(0)
    count = 3000 if holds_for.__name__ in ("sgf", "server_record") else 200
    for content in [*examples, *(mutated(examples, rng) for _ in range(count))]:
        holds_for(content)
