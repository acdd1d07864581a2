# @package _global_
# Exhaustive search finds a clique once the null expects none (k near 12), long before spectral.
n: 256
q0: 0.5
motif: {name: clique, k: [10, 11, 12, 13, 14, 16, 20, 24, 28, 32]}
detectors: [count, qap, spectral]
trials: 200
