degree_peeling: {}
