"""`monitor`'s views. Each hears one kind of change, and learns its own limit from normal audio."""
