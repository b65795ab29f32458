"""Learning an SRFGP's features and hyperparameters, a bounded amount of work with each sample."""
