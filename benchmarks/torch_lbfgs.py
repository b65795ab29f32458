"""The peer for the main job: MPC on a random Fourier GP, written the plain way in torch.

Single shooting over 50 steps, autograd, two L-BFGS iterations with a strong Wolfe line search from the last
plan, 256 features and a variance term. It is the yardstick for speed, so it is not to be tuned.
"""

import math

import torch

HORIZON, FEATURES, DT = 50, 256, 0.05


class TorchLBFGS:
    def __init__(self, inputs, outputs, length_scale=(17.0, 1.7, 0.85, 0.17, 1.0), signal=5.0, noise=0.15):
        """Fit rows of (vx, vy, yaw rate, steering, pedal) to the rates of change of the first three."""
        generator = torch.Generator().manual_seed(0)
        self.frequencies = torch.randn(5, FEATURES, generator=generator) / torch.tensor(length_scale)[:, None]
        self.phases = 2 * math.pi * torch.rand(FEATURES, generator=generator)
        self.amplitude = signal * math.sqrt(2 / FEATURES)
        design = self.features(torch.tensor(inputs).float()).double()
        covariance = torch.linalg.inv(design.T @ design / noise**2 + torch.eye(FEATURES))
        self.weights = (covariance @ design.T @ torch.tensor(outputs).double() / noise**2).float()
        self.covariance = covariance.float()
        self.plan = torch.zeros(HORIZON, 2)

    def features(self, points):
        return self.amplitude * torch.cos(points @ self.frequencies + self.phases)

    def cost(self, actions, observation, curvature):
        velocity, offset, heading = observation[:3], observation[4], observation[5]
        total = 0.0
        for action in torch.tanh(actions) * torch.tensor([0.45, 1.0]):
            features = self.features(torch.cat([velocity, action]))
            variance = features @ self.covariance @ features
            velocity = velocity + DT * (features @ self.weights)
            cos, sin = torch.cos(heading), torch.sin(heading)
            along = velocity[0] * cos - velocity[1] * sin
            offset = offset + DT * (velocity[0] * sin + velocity[1] * cos)
            heading = heading + DT * (velocity[2] - curvature * along)
            total = total - DT * along + 0.1 * offset**2 + 0.2 * variance
        return total

    def solve(self, observation):
        observation = torch.as_tensor(observation)
        actions = torch.cat([self.plan[1:], self.plan[-1:]]).requires_grad_()
        optimiser = torch.optim.LBFGS([actions], max_iter=2, line_search_fn="strong_wolfe")

        def closure():
            optimiser.zero_grad()
            cost = self.cost(actions, observation, observation[6])
            cost.backward()
            return cost

        optimiser.step(closure)
        self.plan = actions.detach()
        return torch.tanh(self.plan[0]).numpy()
