"""Monte Carlo tree search, which can run batched, on several threads, or on several machines.

All three ways use the same tree, and take any policy and value evaluators.
"""
