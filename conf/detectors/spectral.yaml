spectral: {}
