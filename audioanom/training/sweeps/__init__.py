"""`audioanom sweep`: a grid of fits, and their table and figures."""
