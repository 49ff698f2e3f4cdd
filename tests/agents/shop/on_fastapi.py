import json
from typing import Annotated

from fastapi import Body, FastAPI
from fastapi.responses import StreamingResponse
from served_chat import reply_to

app = FastAPI()
# Nothing connects to this address, so it must not keep the old agent from running.
FRONT_END = "http://localhost:3000"


@app.get("/health")
def health():
    return "up"


@app.post("/chat")
def chat(session_id: Annotated[str, Body()], message: Annotated[str, Body()]):
    def stream():
        for letter in reply_to(session_id, message):
            yield f"data: {json.dumps({'delta': letter})}\n\n"
        yield "data: [DONE]\n\n"

    return StreamingResponse(stream(), media_type="text/event-stream")
