"""Charts of a run: as one self-contained HTML page, or as Matplotlib figures."""

from gemcore.report.charts import Chart, Series
from gemcore.report.classification import classification_charts
from gemcore.report.history import OptimizationHistory
from gemcore.report.optimization import optimization_charts
from gemcore.report.page import Section, write_report
from gemcore.report.plots import plot_charts, plot_classification, plot_optimization

__all__ = [
    "Chart",
    "OptimizationHistory",
    "Section",
    "Series",
    "classification_charts",
    "optimization_charts",
    "plot_charts",
    "plot_classification",
    "plot_optimization",
    "write_report",
]
