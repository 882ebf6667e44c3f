# A batch of graphs whose node ids have gaps, which the encoder cannot take. Recovery renumbers them, runs the encoder
# again, and has a validator confirm that they are still the same graphs. Two runs are enough to promote the action:
#
#   omatui run reindex.yaml && omatui run reindex.yaml
#   omatui policy show
name: reindex
description: A batch of graphs that an allowed action compacts and a validator confirms.
tasks:
  - id: collect
    run: [python3, graphs.py, collect]
    effect: idempotent
  - id: encode
    needs: [collect]
    run: [python3, graphs.py, encode]
    output: json
    effect: none
outputs: { degrees: "${{ tasks.encode.output }}" }
recovery:
  actions:
    reindex:
      description: Number each graph's nodes from 0.
      run: [python3, graphs.py, reindex]
      validate: [python3, graphs.py, validate]
      effect: idempotent
  diagnostics:
    - { match: { task: encode, stderr: is out of range }, action: reindex }
