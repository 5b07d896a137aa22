description: The coder writes a migration, and the DBA reviews it.
steps:
  - name: write
    agent: coder
    transitions:
      - {condition: done, next_step: review}
  - name: review
    agent: dba
    instruction: "{git_diff}"
    transitions:
      - {condition: approved, next_step: COMPLETE}
      - {condition: rejected, next_step: write}
