name: hypercube
dimension: 4
