"""The model of a drifting process that the optimiser searches: regimes, transfer, calibration."""
