name: two
steps:
  - name: implement
    persona: coder
    edit: true
    instruction: Do the task.
    rules:
      - {condition: Done, next: review}
      - {condition: Blocked, next: ABORT}
  - name: review
    persona: architecture-reviewer
    edit: false
    instruction: Review the change.
    rules:
      - {condition: Approved, next: COMPLETE}
      - {condition: Rejected, next: implement}
