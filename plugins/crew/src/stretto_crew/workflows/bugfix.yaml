description: A failing test first, then the fix, then the supervisor's verification.
max_iterations: 12
steps:
  - name: reproduce
    agent: coder
    defer_checks: true
    instruction: |
      Do not fix anything yet. Find or write the smallest test that fails because of this bug, and run it.
      Report the test's name, the command, and the failure that it shows.
      If you cannot make the bug show, you are blocked: say what you tried.
    transitions:
      - {condition: done, next_step: fix}
  - name: fix
    agent: coder
    instruction: Fix the cause of the bug, so that the test that shows it passes unchanged and the others still do.
    transitions:
      - {condition: done, next_step: verify}
  - name: verify
    agent: supervisor
    instruction: |
      Verify that this change fixes the bug, and that a test would catch its return.

      {git_diff}
    transitions:
      - {condition: approved, next_step: COMPLETE}
      - {condition: rejected, next_step: fix}
