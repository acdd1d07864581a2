edge_count: {}
