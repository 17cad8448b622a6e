import pytest
from sgfmill import sgf_grammar

from keima.base.errors import KeimaError
from keima.go.sgf_tree import MOST_NODES, main_line, read_tree, write_tree

GAME = rb"(;CA[UTF-8]SZ[9]AB[aa][bb]C[a \] (;B[cc\]) \\];B[dd]"
GAME += b"(;W[ee];B[ff](;W[])(;W[gg]))(;W[hh]XY[1]))"


def test_a_tree_is_written_back_as_another_reader_read_it():
    def shape(tree):
        nodes = [
            {name: list(map(sgf_grammar.text_value, values)) for name, values in node.items()}
            for node in tree.sequence
        ]
        return nodes, list(map(shape, tree.children))

    nodes = read_tree(GAME)
    assert [node.parent for node in nodes] == [-1, 0, 1, 2, 3, 3, 1]
    assert main_line(nodes) == [0, 1, 2, 3, 4]
    written = write_tree(nodes)
    assert shape(sgf_grammar.parse_sgf_game(written)) == shape(sgf_grammar.parse_sgf_game(GAME))


def test_deep_variations_need_no_recursion_and_too_many_nodes_are_refused():
    nodes = read_tree(b"(;" + b"(;B[])(;W[]" * 5000 + b")" * 5001)
    assert read_tree(write_tree(nodes))[1:] == nodes[1:]
    with pytest.raises(KeimaError, match="more than 20,000 nodes"):
        read_tree(b"(;" + b"(;B[])" * MOST_NODES + b")")
