name: cycle_power
power: 3
k: 20
