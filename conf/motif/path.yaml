name: path
k: 6
