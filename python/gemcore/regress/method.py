"""The parts from which a model of a drifting process is composed."""

from typing import NamedTuple

from gemcore.regress.losses import is_ordinary
from gemcore.regress.models.ensemble import Members
from gemcore.regress.models.envelope import Envelope
from gemcore.regress.models.gaussian_process import GaussianProcess
from gemcore.regress.models.rbf import RbfNetwork
from gemcore.regress.transfer import RowTransfer, Screen, Transfer


class Method(NamedTuple):
    members: Members
    transfer: Transfer
    screen: Screen
    long_memories: int
    """For each target: 0 or 1."""


DEFAULT = Method(Members(GaussianProcess, [Envelope, RbfNetwork]), RowTransfer(), is_ordinary, 1)
