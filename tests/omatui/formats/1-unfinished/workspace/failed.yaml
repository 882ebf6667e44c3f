inputs: { customers: [acme, bolt] }
tasks:
  - id: pay
    foreach: { items: "${{ inputs.customers }}" }
    effect: once
    env: { WHO: "${{ vars.item }}" }
    run: echo $WHO >> failed.bank
  - { id: ship, needs: [pay], run: echo $OMATUI_IDEMPOTENCY_KEY >> failed.keys; test -e up }
