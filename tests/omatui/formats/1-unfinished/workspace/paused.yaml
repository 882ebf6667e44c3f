tasks:
  - { id: pay, effect: once, run: echo $OMATUI_IDEMPOTENCY_KEY >> paused.keys; test -e up }
