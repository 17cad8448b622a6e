"""The stages of the Zero graph, which learns from its own games."""
