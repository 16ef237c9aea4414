"""Weights files and neural network kernels."""
