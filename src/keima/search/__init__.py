"""Monte Carlo tree search: one tree, and two drivers that take any evaluators."""
