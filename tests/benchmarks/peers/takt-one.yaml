name: one
steps:
  - name: implement
    persona: coder
    edit: true
    instruction: Do the task.
    provider_options: {claude: {allowed_tools: [Read, Glob, Grep, Edit, Write, Bash]}}
    rules:
      - {condition: Done, next: COMPLETE}
