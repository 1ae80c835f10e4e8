"""Fits the networks that find the scan area and the marks on it."""
