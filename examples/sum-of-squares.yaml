# genesis experiment run examples/sum-of-squares.yaml
name: sum-of-squares
strategy: critic-repair
trials: 1
budget: {seconds: 300, tokens: 6000}

tasks:
  - id: sum-of-squares
    version: 1
    goal: Given a list of integers, return the sum of their squares.
    development:
      - {input: [1, 2, 3], output: 14}
      - {input: [], output: 0}
      - {input: [5], output: 25}
    validation:
      - {input: [-2, 4], output: 20}
      - {input: [0, 0, 0], output: 0}
    hidden:
      - {input: [-3, -3, 10], output: 118}
      - {input: [1000000, 1], output: 1000000000001}
