"""Digit Lab's page and command line. The maths is in `mnist_core`."""
