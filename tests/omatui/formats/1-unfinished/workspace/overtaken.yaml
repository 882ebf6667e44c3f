tasks:
  - { id: check, effect: none, run: test -e checked }
  - { id: pay, needs: [check], effect: once, run: echo paid >> overtaken.bank }
