"""Reading, resampling and features."""
