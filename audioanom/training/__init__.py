"""Training, testing and tracking."""

import os

# MLflow reads these as it is imported, and only this package imports it.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # it would print a URI's password
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # seconds, not minutes, to fail
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
