"""Training: the gradient descent loop in `loop.py`, its inputs and its metrics."""
