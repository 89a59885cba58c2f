"""Classification of a stream that drifts."""

from gemcore.classify.classifier import StreamClassifier
from gemcore.classify.explanation import Explanation

__all__ = ["Explanation", "StreamClassifier"]
