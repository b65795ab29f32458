"""Learning the hyperparameters of a Gaussian process while samples arrive."""
