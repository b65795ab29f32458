"""Named configurations of `MPCAgent`."""

from srfgp.agents.mpc import MPCAgent


class SRFGPAgent(MPCAgent):
    """A sequential random Fourier GP that adapts to change, inside the planner that suits the task."""
