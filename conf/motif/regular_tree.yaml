name: regular_tree
degree: 3
depth: 3
