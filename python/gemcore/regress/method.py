"""The parts from which a model of a drifting process is composed."""

from typing import NamedTuple

from gemcore.regress.models.ensemble import Members
from gemcore.regress.models.envelope import Envelope
from gemcore.regress.models.gaussian_process import GaussianProcess
from gemcore.regress.models.rbf import RbfNetwork
from gemcore.regress.transfer import RowTransfer, Transfer


class Method(NamedTuple):
    members: Members
    transfer: Transfer


DEFAULT = Method(Members(GaussianProcess, [Envelope, RbfNetwork]), RowTransfer())
