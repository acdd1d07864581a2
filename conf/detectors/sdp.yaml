sdp: {}
