"""`scan`: the most unusual moments in any audio, with no model and no normal set."""
