"""Scoring audio with a trained model. Nothing here imports Lightning or MLflow."""
