identification_refined: {}
