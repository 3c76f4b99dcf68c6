"""Adding faults to clean speech. `chain.py` puts the steps in order."""
