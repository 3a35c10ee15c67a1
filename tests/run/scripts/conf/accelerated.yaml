batch: 2
passes: 2
output: out
