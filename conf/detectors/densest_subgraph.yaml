densest_subgraph: {}
