"""Parts of a recipe (a run's settings): the cluster, the plug-ins and the self-play loop."""
