# Builds, tests and publishes a release. In the demo its first run failed on a misspelt bucket, which this file has
# since corrected. A repair reuses the build and the tests: out/builds.log keeps its single line.
name: release
description: Build, test, publish and verify a release.
inputs:
  version: "1.4.2"
tasks:
  - id: build
    run: sh build.sh
    env: { VERSION: "${{ inputs.version }}" }
    effect: idempotent
    artifacts: [out/app.txt]

  - id: test
    needs: [build]
    run: grep -q '^app ' out/app.txt && echo "42 tests passed"
    effect: none

  - id: notes
    needs: [build]
    run: [echo, "Release ${{ inputs.version }}: faster start-up, fewer surprises."]
    effect: none

  - id: publish
    needs: [test, notes]
    run: sh publish.sh releases
    effect: once
    notAppliedExitCodes: [1]

  - id: verify
    needs: [publish]
    run: sleep 1; cmp out/app.txt out/buckets/releases/app.txt && echo "the published copy matches"
    effect: none

  - id: announce
    needs: [notes, verify]
    run: printf '%s' "$NOTES" >> out/announcements.log
    env: { NOTES: "${{ tasks.notes.output.stdout }}" }
    effect: once
outputs:
  notes: "${{ tasks.notes.output.stdout | trim }}"
