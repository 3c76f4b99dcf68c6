"""What `listen` is made of: sources of live audio, the listener, and where its lines go."""
