name: crash
tasks:
  - { id: charge, run: 'echo charged >> crashed; kill -9 $PPID', effect: once }
