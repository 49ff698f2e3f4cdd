import uuid

from flask import Flask, request, session
from served_chat import reply_to

app = Flask(__name__)
app.secret_key = uuid.uuid4().hex


@app.post("/chat")
def chat():
    visitor = session.setdefault("visitor", uuid.uuid4().hex)
    return {"reply": {"text": reply_to(visitor, request.json["message"])}}
