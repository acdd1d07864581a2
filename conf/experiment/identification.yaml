# @package _global_
# Recovering a clique's vertices, by Algorithm 1 as printed and refined, beside spectral detection.
n: 1000
q0: 0.5
# The refined detector sets in near k = 35. The printed one cannot return a vertex until k = 79.
motif: {name: clique, k: [24, 28, 32, 36, 40, 44, 48, 56, 64, 72, 78, 80, 84, 88, 92, 100]}
detectors: [spectral, identification, identification_refined]
trials: 100
