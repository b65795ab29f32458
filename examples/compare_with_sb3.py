"""Compare the SRFGP with a model that you set up in Stable-Baselines3 yourself."""

from stable_baselines3 import SAC

from srfgp.baselines import compare


def my_sac(env, seed):
    return SAC("MlpPolicy", env, learning_rate=1e-3, seed=seed)


result = compare(
    "Pendulum-v1",
    agents={"srfgp": "srfgp", "my SAC": my_sac},
    seeds=3,
    steps={"srfgp": 400, "my SAC": 6000},
    episodes=20,
    target=-156,  # 10% below the best possible from these starts
    out="runs/my-sac",
)
print(result)
