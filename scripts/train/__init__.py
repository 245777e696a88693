"""Trains the Fashion-MNIST models. Needs the export environment."""
