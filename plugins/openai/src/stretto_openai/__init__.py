"""OpenAI, Ollama and every compatible server."""
