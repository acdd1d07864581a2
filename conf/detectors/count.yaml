count: {}
