tasks:
  - { id: pay, effect: once, run: echo paid >> undone.bank, compensate: { run: echo refunded >> undone.bank; exit 1 } }
  - { id: ship, needs: [pay], run: test -e up }
