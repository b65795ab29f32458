from .callbacks import Step as Step
from .driver import Driver as Driver
from .mpc import MPCAgent as MPCAgent
from .presets import PETSAgent as PETSAgent
from .presets import SRFGPAgent as SRFGPAgent
