"""Live progress, questions, and the commands for trying and authoring workflows."""
