name: clique
k: 40
