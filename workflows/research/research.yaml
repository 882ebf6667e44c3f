# The primary source is down, so a rule proposes a patch that goes through a mirror. The run waits for its review.
name: research
description: Search, analyse and summarise, with a fallback.
recovery:
  mode: repairable
  replanner:
    rules:
      - task: search
        outcome: failure
        patch:
          reason: use the mirror
          supersedePending: [analyse]
          addTasks:
            - key: mirror
              needs: [topic]
              run: sleep 1; printf 'tides\ncurrents\nsalinity\n'
              effect: none
            - key: analyse-mirror
              needs: [mirror]
              run: sleep 1; printf '%s' "$FOUND" | wc -l
              env: { FOUND: "${{ tasks.mirror.output.stdout }}" }
              effect: none
tasks:
  - id: topic
    run: echo "ocean measurements"
    effect: none

  - id: search
    needs: [topic]
    run: echo "the primary source answered 503" >&2; exit 1
    effect: none

  - id: glossary
    needs: [topic]
    run: echo "salinity is the salt in a kilogram of water"
    effect: none

  - id: analyse
    needs: [search]
    run: printf '%s' "$FOUND" | wc -l
    env: { FOUND: "${{ tasks.search.output.stdout }}" }
    effect: none
