name: biclique
right: 5
left: 3
