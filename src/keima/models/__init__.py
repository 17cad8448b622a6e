"""Loading and using a trained model of any kind, from a folder, the package or MLflow."""

from keima.models.model import Model, Prediction, load_model

__all__ = ["Model", "Prediction", "load_model"]
