# @package _global_
# Theorem 5: the SDP test fires on null graphs too when the clique is small. Spectral, for contrast.
n: [100, 200, 400]
q0: 0.5
motif: clique
# The theorem covers theta below 1/4. False positives last until k passes θ′, near theta = 1.
theta: [0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 1.0, 1.1, 1.3, 1.5, 1.7, 2.0]
detectors: [sdp, spectral]
trials: 50
