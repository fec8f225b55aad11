"""Learning with a model: one loop, and the parts that it is made of."""
