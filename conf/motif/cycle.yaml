name: cycle
k: 6
