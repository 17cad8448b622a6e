"""Loading and using a trained model, from a folder, from MLflow, or one that comes with Keima."""

from keima.models.model import Model, Prediction, load_model

__all__ = ["Model", "Prediction", "load_model"]
