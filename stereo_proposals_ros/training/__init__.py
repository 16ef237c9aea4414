"""Training of the weights, and the synthetic scenes that the bundled weights are trained on."""
