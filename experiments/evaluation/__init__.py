"""Scoring models, and other tools' output, on a folder of recordings."""

from experiments.evaluation.run import Evaluation, evaluate, evaluate_rates

__all__ = ["Evaluation", "evaluate", "evaluate_rates"]
