from .classical import ClassicalAgent as ClassicalAgent
from .comparison.harness import compare as compare
from .optimal import optimal_lap as optimal_lap
from .oracle import OracleAgent as OracleAgent
from .registry import load_agent as load_agent
from .safety import SafetyFilter as SafetyFilter
from .sb3 import SB3Agent as SB3Agent
