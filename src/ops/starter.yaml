# Run this with `omatui run FILE`, or open the console with `omatui`.
inputs:
  who: world # --input who=you

tasks:
  - id: greet
    # Values reach a shell through `env`, so they are never taken for code.
    run: echo "hello, $WHO"
    env: { WHO: "${{ inputs.who }}" }
    # What running it twice would do: none, idempotent or once.
    effect: none

  - id: count
    needs: [greet]
    # A list is a program and its arguments, with no shell.
    run: [echo, "that was ${{ tasks.greet.output.stdout | trim | length }} characters"]
    effect: none

outputs:
  greeting: ${{ tasks.greet.output.stdout | trim }}
