# A particle swarm whose third step hangs once, halfway through saving. Recovery puts the checkpoint back and runs
# that step again, and the result is that of an undisturbed run:
#
#   omatui run swarm.yaml
#   omatui run swarm.yaml --input hangAt=0
name: swarm
description: An optimiser that is resumed from its checkpoint when a step times out.
inputs: { seed: 7, hangAt: 3 }
tasks:
  - id: scatter
    run: [python3, swarm.py, scatter, "${{ inputs.seed }}"]
    effect: idempotent
  - id: step
    needs: [scatter]
    loop: { maxIterations: 6, while: vars.loopPrevious.iteration < 6, initial: { iteration: 0 } }
    run: [python3, swarm.py, step, "${{ inputs.hangAt }}"]
    output: json
    timeoutSeconds: 5
    checkpoint:
      path: state/swarm.json
      iteration: /iteration
      schema: { type: object, required: [seed, iteration, particles] }
  - id: report
    needs: [step]
    run: [python3, swarm.py, report]
    output: json
    effect: none
outputs: { best: "${{ tasks.report.output }}" }
recovery:
  actions:
    resume: { uses: resume-checkpoint }
  diagnostics:
    - { match: { task: step, kind: timeout }, action: resume }
