"""Many streams: one model for each machine or site, in this process or on a Dask cluster."""

from gemcore.fleet.cluster import DaskFleet
from gemcore.fleet.local import Fleet
from gemcore.fleet.routing import Models

__all__ = ["DaskFleet", "Fleet", "Models"]
