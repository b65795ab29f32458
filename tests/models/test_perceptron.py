import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from srfgp.agents.models.learning import perceptron as nets


@given(st.integers(1, 40), st.sampled_from([16, 32]), st.integers(1, 20), st.sampled_from([4, 68]))
def test_outputs_and_derivatives_equal_autograds(inputs, width, outputs, rows):
    rng = np.random.default_rng(inputs)
    net = nets.make_perceptron((inputs, width, 16, outputs), rows, rng)
    nets.matrix(net, -1)[:] = rng.normal(size=(17, outputs))
    X, pulls = rng.normal(0, 2, (rows, inputs)), rng.normal(size=(rows, outputs))
    leaves = [torch.tensor(each, dtype=float, requires_grad=True) for each in (X, *matrices(net))]
    Y = leaves[0]
    for weights in leaves[1:]:
        Y = Y @ weights[:-1] + weights[-1]
        if weights is not leaves[-1]:
            ramp = (Y / 2).clamp(-1, 1)
            Y = Y * (2 + 3 * ramp - ramp**3) / 4
    Y.backward(torch.tensor(pulls))
    head = slice(net.head, net.head + outputs)
    net.values[:, :inputs], net.pulls[:, head] = X, pulls
    nets.forward(net, 0, rows)
    nets.transpose(net)
    nets.backward(net, 0, rows, True)
    nets.descend(net, rows, 0.0, 0.0, 0.0)
    found = net.values[:, head], nets.evaluate(net, X), net.pulls[:, :inputs], *matrices(net, nets.GRADIENT)
    for ours, theirs in zip(found, [Y.detach()] * 2 + [leaf.grad for leaf in leaves], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


def matrices(net, kind=nets.WEIGHTS):
    return [nets.matrix(net, layer, kind) for layer in range(len(net.layers))]


def test_it_fits_a_function_and_drops_the_input_that_does_not_help():
    rng = np.random.default_rng(0)
    net = nets.make_perceptron((2, 32, 1), 64, rng)
    for _ in range(1500):
        net.values[:, :2] = X = rng.uniform(-2, 2, (64, 2))
        nets.forward(net, 0, 64)
        net.pulls[:, net.head] = net.values[:, net.head] - np.sin(X[:, 0])
        nets.transpose(net)
        nets.backward(net, 0, 64, False)
        nets.descend(net, 64, 5e-3, 0.0, 0.2)
    used, idle = np.linalg.norm(nets.matrix(net, 0)[:2], axis=1)
    assert np.abs(nets.evaluate(net, X)[:, 0] - np.sin(X[:, 0])).mean() < 0.1 and idle < 0.05 * used
