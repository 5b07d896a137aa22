"""The least that a program on the anthropic SDK can do: each message is encoded once, and nothing is stored."""

import json
import subprocess
import sys

import anthropic

client = anthropic.Anthropic()
tool = {"name": "bash", "input_schema": {"type": "object", "properties": {"command": {"type": "string"}}}}
head = json.dumps({"model": sys.argv[1], "max_tokens": 1000, "tools": [tool]})[:-1]
messages = [json.dumps({"role": "user", "content": sys.argv[2]})]
while True:
    body = f'{head}, "messages": [{",".join(messages)}]}}'.encode()
    reply = client.post("/v1/messages", content=body, cast_to=object)
    if reply["stop_reason"] != "tool_use":
        break
    call = reply["content"][-1]
    output = subprocess.check_output(["bash", "-c", call["input"]["command"]], text=True)
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
    messages.append(json.dumps({"role": "assistant", "content": reply["content"]}))
    messages.append(json.dumps({"role": "user", "content": [result]}))
