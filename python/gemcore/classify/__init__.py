"""Classification of a stream that drifts."""

from gemcore.classify.classifier import StreamClassifier

__all__ = ["StreamClassifier"]
