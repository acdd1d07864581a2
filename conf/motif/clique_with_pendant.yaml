name: clique_with_pendant
k: 40
