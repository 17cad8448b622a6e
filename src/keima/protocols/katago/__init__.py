"""KataGo's JSON analysis protocol, and what its extensions of GTP share with that."""
