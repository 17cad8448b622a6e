"""Monte Carlo tree search: one tree, and three drivers that take any evaluators."""
