"""My own network: 784 pixels -> H hidden units -> 10 digits.

Replace each `raise NotImplementedError` with your code, from the top down. After each one, run
`digit-lab check` on this file. Every row of an array is one sample, and a batch has m of them.
"""

import numpy as np


def init_weights(input_size, hidden_size, output_size):
    """Return W1, b1, W2, b2: small random weights from np.random.randn, and biases of zero.

    W1 is (input_size, hidden_size) and b1 is (1, hidden_size).
    W2 is (hidden_size, output_size) and b2 is (1, output_size).
    Do not call np.random.seed: Digit Lab sets the seed, so that you can try several.
    """
    raise NotImplementedError


def relu(Z):
    """Return an array like Z in which every negative entry has become 0."""
    raise NotImplementedError


def relu_derivative(Z):
    """Return the derivative of ReLU at each entry of Z."""
    raise NotImplementedError


def softmax(Z):
    """Turn each row of scores into probabilities: the exponential of each, divided by the row's sum.

    Subtract the row's largest score first. The result is the same, and np.exp cannot overflow.
    """
    raise NotImplementedError


def forward_propagation(X, W1, b1, W2, b2):
    """Return A2, cache, where cache is the tuple (Z1, A1, Z2, A2).

    X is (m, input_size). Z1 holds the hidden units' weighted sums and A1 their ReLU; both are (m, H).
    Z2 holds the digits' scores and A2 their softmax; both are (m, 10).
    """
    raise NotImplementedError


def compute_cost(A2, Y):
    """Return the cross-entropy: minus the log of the true label's probability, averaged over the samples.

    Y is (m, 10). Each row has a 1 at the true label and 0 elsewhere. Add 1e-8 inside the log.
    """
    raise NotImplementedError


def backward_propagation(X, Y, cache, W2):
    """Return the gradients of the cost, as a dictionary with the keys "dW1", "db1", "dW2" and "db2".

    Each has the shape of its parameter. For one sample, the gradient with respect to Z2 is A2 - Y. Apply
    the chain rule backward from there, and remember that the cost is an average.
    """
    raise NotImplementedError


def update_parameters(W1, b1, W2, b2, gradients, learning_rate):
    """Return W1, b1, W2, b2, after subtracting learning_rate times its gradient from each."""
    raise NotImplementedError
