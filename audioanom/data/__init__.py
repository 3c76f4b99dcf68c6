"""Corpora, their cache, and LightningDataModules."""
