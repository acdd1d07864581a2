max_degree: {}
