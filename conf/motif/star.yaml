name: star
k: 40
