"""Fits the network of the `speckle` stage."""
