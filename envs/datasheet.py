"""All that a learning agent is told about the car: geometry, limits and the observation's layout."""

from dataclasses import dataclass

import gymnasium as gym

# The head of the observation: m/s forward, m/s left, rad/s, rad, m left of the centre line, rad left of it.
VX, VY, YAW_RATE, STEERING, OFFSET, HEADING = range(6)
HEAD_SIZE = 6


@dataclass(frozen=True)
class Datasheet:
    """Holds no force, mass or grip. The slices index the observation."""

    dt: float  # s
    front_axle: float  # m from the centre of mass
    rear_axle: float  # m from the centre of mass
    max_steering: float  # rad, at an action of 1
    max_steering_rate: float  # rad/s
    top_speed: float  # m/s, rough
    preview_edges: tuple[float, ...]  # m ahead along the centre line: n + 1 edges of n segments, from 0
    action_delay: int = 0  # steps until an action takes effect
    obstacle_slots: int = 0  # how many of the nearest parked cars are observed
    obstacle_reach: tuple[float, float] = (0.0, 0.0)  # m along and across: centres closer in both touch
    length: float = 0.0  # m, of the body that must stay inside the edges, centred on the observed point
    width: float = 0.0  # m; both are 0 where only that point must stay inside
    measures_vy: bool = True  # if not, the observation's vy is 0

    @property
    def segments(self) -> int:
        return len(self.preview_edges) - 1

    @property
    def curvature(self) -> slice:
        """Mean curvature of each segment, 1/m, positive to the left."""
        return slice(HEAD_SIZE, HEAD_SIZE + self.segments)

    @property
    def left_width(self) -> slice:
        """Mean distance from the centre line to the left edge in each segment, m."""
        return slice(self.curvature.stop, self.curvature.stop + self.segments)

    @property
    def right_width(self) -> slice:
        """Mean distance from the centre line to the right edge in each segment, m."""
        return slice(self.left_width.stop, self.left_width.stop + self.segments)

    @property
    def pending_actions(self) -> slice:
        """`action_delay` pairs of (steer, pedal), sent but not yet applied, oldest first."""
        return slice(self.right_width.stop, self.right_width.stop + 2 * self.action_delay)

    @property
    def obstacles(self) -> slice:
        """`obstacle_slots` pairs of (m ahead, m left of the centre line), nearest first.

        A car stays listed until it is `obstacle_reach` behind. An empty slot lies at the preview's end.
        """
        return slice(self.pending_actions.stop, self.pending_actions.stop + 2 * self.obstacle_slots)

    @property
    def observation_size(self) -> int:
        return self.obstacles.stop


def is_racing(env: gym.Env) -> bool:
    return env.has_wrapper_attr("datasheet")
