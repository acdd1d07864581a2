qap: {}
