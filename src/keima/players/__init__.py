"""Players that choose moves at random, by a policy or by search, all with the same interface."""
