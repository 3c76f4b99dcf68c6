"""The commands that use a trained model. They import neither Lightning nor MLflow."""
