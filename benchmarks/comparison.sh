#!/usr/bin/env bash
# The full comparisons. They take about an hour on two cores, and resume if stopped.
set -euo pipefail
cd "$(dirname "$0")/.."
compare() { srfgp compare --seeds 5 --clock cpu "$@"; }

# Scoring PETS on the track takes a quarter of an hour for each seed.
srfgp compare --seeds 2 --clock cpu --out runs/racing --agents pets
compare --out runs/racing --agents srfgp,srfgp-generic,ppo,sac,trpo \
  --steps srfgp-generic=2e4,ppo=2e6,trpo=2e6,sac=3e5 --checkpoints srfgp=14,srfgp-generic=5
compare --out runs/pendulum --env Pendulum-v1 --agents srfgp,pets,ppo,sac,trpo --episodes 20 --target -156 \
  --steps srfgp=500,pets=1000 --checkpoints srfgp=5,pets=3

for name in racing pendulum; do
  mkdir -p "benchmarks/results/$name"
  cp "runs/$name"/{results.csv,summary.csv,settings.json} "benchmarks/results/$name"
  cp "runs/$name/figures/overview.png" "docs/media/comparison-$name.png"
done
