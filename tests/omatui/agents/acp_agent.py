"""An agent that speaks the Agent Client Protocol, and does what its prompt names. It logs all that it is sent."""

import json
import os
import sys


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    line = sys.stdin.readline() or sys.exit()
    with open("heard", "a") as log:
        log.write(line)
    return json.loads(line)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s1", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def edit():
    diff = {"type": "diff", "path": "a.txt", "oldText": "old\n", "newText": "new\n"}
    update("tool_call", toolCallId="t1", title="Edit a.txt", kind="edit", content=[diff])
    options = [{"optionId": it, "name": it, "kind": it} for it in ("allow_always", "allow_once", "reject_once")]
    params = {"sessionId": "s1", "toolCall": {"toolCallId": "t1"}, "options": options}
    send(id=0, method="session/request_permission", params=params)
    reply = receive()
    if reply.get("method") == "session/cancel":
        receive()
        return "cancelled"
    chosen = reply["result"]["outcome"]["optionId"]
    if chosen == "allow_once":
        open("a.txt", "w").write("new\n")
    update("tool_call_update", toolCallId="t1", status="completed" if chosen == "allow_once" else "failed")
    say(f"I was told {chosen}.")
    return "end_turn"


def turn(text):
    if "cut off" in text or "refused" in text:
        say('{"went": "on"}')
        return "end_turn"
    say(f"Let me see {os.environ.get('OWN', '')}. ")
    if "child" in text:
        os.system("sleep 600 &")
    if "crash" in text:
        sys.exit("out of memory")
    if "hang" in text:
        open("held", "w").close()
        receive()
        return "cancelled"
    return edit() if "edit" in text else "max_tokens" if "long" in text else "end_turn"


print("a banner", flush=True)
while True:
    request = receive()
    results = {
        "initialize": lambda: {"protocolVersion": 1, "agentCapabilities": {"loadSession": "--forgetful" not in sys.argv}},
        "session/new": lambda: {"sessionId": "s1"},
        "session/load": lambda: say("From before.") or {},
        "session/prompt": lambda: {"stopReason": turn(request["params"]["prompt"][0]["text"])},
    }
    send(id=request["id"], result=results[request["method"]]())
