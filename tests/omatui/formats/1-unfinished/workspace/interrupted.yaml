tasks:
  - { id: pay, effect: once, run: echo $OMATUI_IDEMPOTENCY_KEY >> interrupted.keys; test -e up || kill -9 $PPID }
