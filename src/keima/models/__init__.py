"""A trained model of any kind, from anywhere."""

from keima.models.model import Model, Prediction, load_model

__all__ = ["Model", "Prediction", "load_model"]
