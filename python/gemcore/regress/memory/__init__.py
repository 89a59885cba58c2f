"""The long memory: a Bayesian linear model of every row of a regime, with dynamics and noise."""
