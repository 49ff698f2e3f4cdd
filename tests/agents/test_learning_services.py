"""What `learn` drafts for a real FastAPI app runs as it is, also in a workspace."""

APP = r"""
import json
from pathlib import Path

from fastapi import APIRouter, FastAPI
from fastapi.responses import StreamingResponse
from openai import OpenAI
from pydantic import BaseModel

router = APIRouter(prefix="/v1")

class Chat(BaseModel):
    session_id: str
    message: str

@router.post("/chat")
def chat(body: Chat):
    system = {"role": "system", "content": Path("prompts/system.md").read_text()}
    messages = [system, {"role": "user", "content": body.message}]
    reply = OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages)
    Path("asked.txt").write_text(body.message)

    def events():
        for letter in reply.choices[0].message.content:
            yield f"data: {json.dumps({'delta': letter})}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")

app = FastAPI()
app.include_router(router)
"""
EVAL = """
---
kind: Eval
id: suite
cases:
  - id: hello
    input: Hello
    checks: [{equals: "Which order?"}, {file: {path: asked.txt, equals: Hello}}]
"""


def test_the_drafted_service_answers(shop):
    root = shop.root
    for file in root.glob("*.*"):
        if file.is_file():
            file.unlink()
    shop.write("app.py", APP)
    shop.write("prompts/system.md", "You help customers.")
    assert shop("learn", "--json").json["agents"] == ["service"]
    shop.write("agents/service.yaml", shop.read("agents/service.yaml") + EVAL)

    run = shop("run", "service", "suite", "--trials", 1, "--json")
    assert run.cases["hello"]["passes"] == 1
    assert not (root / "asked.txt").exists()
