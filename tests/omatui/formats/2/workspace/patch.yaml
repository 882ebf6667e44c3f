name: patch
recovery:
  mode: repairable
  replanner:
    rules:
      - task: search
        patch: { reason: It is down., supersedePending: [analyse], addTasks: [{ key: mirror, run: "true", effect: none }] }
tasks:
  - { id: search, run: "false", effect: none }
  - { id: analyse, needs: search, run: "true", effect: none }
