"""`StreamRegressor`: the long memory, and the stages that turn it into the next reading."""

from gemcore.regress.forecast.regressor import StreamRegressor

__all__ = ["StreamRegressor"]
