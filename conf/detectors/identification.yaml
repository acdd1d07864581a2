identification: {}
