"""The settings of the pipeline."""

from dataclasses import asdict, dataclass, replace
from typing import Self

from gemcore.checks import check_integer, check_number


@dataclass(frozen=True, kw_only=True)
class GemParameters:
    """GeM-EA's parameters, with the paper's values. An optimiser takes only those that are named.

    Parameters
    ----------
    population, generations
        The budget of one search. The population is shared among the islands.
    anchors
        P: how many earlier regimes are retrieved, and how many anchor islands there are.
    migration_interval
        τ, in generations.
    scale, crossover
        Differential evolution's F and Cr.
    centres
        The number of centres of the network; by default, the square root of the number of rows.
    ridge
        λ in Eq. 2.
    inner_rate, meta_rate
        α and β, the learning rates of the two levels.
    error_weight, divergence_weight
        γ₁ and γ₂ in Eq. 1.
    archive_size
        The most regimes that are remembered.
    meta_learning, residual, replay
        Switch off both levels of meta-learning, the linear residual, or the anchor islands.
    """

    population: int = 300
    generations: int = 50
    anchors: int = 4
    migration_interval: int = 10
    scale: float = 0.5
    crossover: float = 0.9
    centres: int | None = None
    ridge: float = 0.01
    inner_rate: float = 1e-4
    meta_rate: float = 1e-4
    error_weight: float = 0.5
    divergence_weight: float = 0.5
    archive_size: int = 30
    meta_learning: bool = True
    residual: bool = True
    replay: bool = True

    def __new__(cls, **named: object) -> Self:
        parameters = super().__new__(cls)
        vars(parameters)["_named"] = frozenset(named)
        return parameters

    def over(self, base: GemParameters) -> GemParameters:
        """`base`, but for the parameters that were named here."""
        named, papers = vars(self)["_named"], asdict(GemParameters())
        own = {
            name: value
            for name, value in asdict(self).items()
            if name in named or value != papers[name]
        }
        return replace(base, **own)

    def __post_init__(self) -> None:
        check_integer("anchors", self.anchors, 0, 100)
        check_integer("population", self.population, 4 * self.islands, 100_000)
        check_integer("generations", self.generations, 1, 100_000)
        check_integer("migration_interval", self.migration_interval, 1)
        check_integer("archive_size", self.archive_size, 1, 1000)
        if self.centres is not None:
            check_integer("centres", self.centres, 1)
        check_number("scale", self.scale, 0, 2)
        check_number("crossover", self.crossover, 0, 1)
        check_number("ridge", self.ridge, 1e-12)
        for name in ("inner_rate", "meta_rate", "error_weight", "divergence_weight"):
            check_number(name, getattr(self, name), 0)

    @property
    def islands(self) -> int:
        return 1 + self.anchors if self.replay else 1
