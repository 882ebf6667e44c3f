inputs: { price: 9.90 }
tasks:
  - { id: stage, run: echo prod, effect: none, vars: { rate: 1.50 } }
  - { id: leak, run: echo "url=$TOKEN", effect: none, env: { TOKEN: { file: token } } }
  - { id: latin, run: printf 'caf\351', effect: none }
  - id: pay
    needs: stage
    run: echo $OMATUI_IDEMPOTENCY_KEY >> values.keys; echo "$0 <$STAGE> $PRICE" > got; test -e up
    env: { STAGE: "${{ tasks.stage.output.stdout }}", PRICE: "${{ inputs.price }}" }
    effect: once
    notAppliedExitCodes: [1]
  - { id: keep, needs: [pay, leak], uses: builtin.write, with: { path: out, content: "${{ tasks.leak.output.stdout }}" } }
  - { id: show, needs: [pay, latin], run: [echo, "${{ tasks.latin.output.stdout }}"], effect: none }
