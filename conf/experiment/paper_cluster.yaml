# @package _global_
# The same measurements as `paper`, with larger graphs and many more trials, for a cluster.
q0: 0.5
motif: clique
trials: 10000
report: true
grids:
  - {n: 128, motif.k: "range(3, 18)", detectors: [count]}
  - {n: 256, motif.k: "range(10, 20)", detectors: [count]}
  - {n: 512, motif.k: "range(12, 22)", detectors: [count]}
  - {n: 1024, motif.k: "range(14, 24)", detectors: {count: {budget: 1e9}}}
  - {n: 2048, motif.k: "range(16, 20)", detectors: {count: {budget: 1e11}}, trials: 500}

  - n: [1000, 2000, 4000, 8000, 16000, 32000, 64000]
    theta: [0.9, 0.96, 1, 1.03, 1.06, 1.09, 1.13, 1.2, 1.34, 1.53, 3.1]
    detectors: [spectral]
  - n: [1000, 2000, 4000, 8000, 16000, 32000, 64000]
    theta: range(1.37, 1.49, 0.004)
    detectors: [spectral]

  - n: [1000, 2000, 4000, 8000]
    theta: [0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.45, 1.6, 1.8, 2, 2.3, 2.6, 3, 4]
    detectors: [identification, identification_refined]
    trials: 2000

  - n: [200, 400, 800, 1600]
    theta: [0.2, 0.6, 0.8, 0.9, 0.95, 1, 1.05, 1.1, 1.3]
    detectors: [sdp]
    trials: 1000

  - n: [1000, 4000, 16000, 64000]
    motif.k: [3, 6]
    edge_ratio: [0.05, 0.2, 0.4, 0.6, 0.8, 1, 1.3, 2, 3, 5]
    detectors: [edge_count]

  - n: [1000, 2000, 4000]
    mean_degree: 20
    motif: {name: hypercube, dimension: "range(2, 10)"}
    detectors: &gap {densest_subgraph: {budget: 1e9}, spectral: {}, edge_count: {}, max_degree: {}}
    trials: 2000
  - n: [1000, 10000, 100000]
    mean_degree: 3
    motif: {name: regular_tree, depth: 2, degree: "range(3, 20)"}
    detectors: *gap
    trials: 2000
  - n: [2000, 4000]
    q0: 0.05
    motif: {name: cycle_power, k: 30, power: "range(1, 15)"}
    detectors: *gap
    trials: 2000
