"""The stages of AlphaGo Zero's pipeline, in which a network learns from its own games."""
