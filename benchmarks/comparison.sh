#!/usr/bin/env bash
# The full comparisons. They take about 50 minutes on two cores, and resume if stopped.
set -euo pipefail
cd "$(dirname "$0")/.."
compare() { srfgp compare --seeds 5 --clock cpu "$@"; }

compare --out runs/racing --agents srfgp,srfgp-generic,pets,ppo,sac,trpo \
  --steps srfgp-generic=2e4,ppo=2e6,trpo=2e6,sac=3e5 --checkpoints srfgp=14,srfgp-generic=5
compare --out runs/pendulum --env Pendulum-v1 --agents srfgp,pets,ppo,sac,trpo --episodes 20 --target -156 \
  --steps srfgp=500,pets=1000 --checkpoints srfgp=5,pets=3

for name in racing pendulum; do
  mkdir -p "benchmarks/results/$name"
  cp "runs/$name"/{results.csv,summary.csv,settings.json} "benchmarks/results/$name"
  cp "runs/$name/figures/overview.png" "docs/media/comparison-$name.png"
done
