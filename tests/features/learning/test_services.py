"""`learn` drafts an `http` agent for a FastAPI or a Flask app."""

import textwrap

import pytest

MODEL = """
from openai import OpenAI
client = OpenAI()

def complete(messages):
    return client.chat.completions.create(model="m", messages=messages).choices[0].message.content
"""
FASTAPI = """
import json, os
from typing import Annotated, Literal
from fastapi import APIRouter, Body, Depends, FastAPI, Form, Header, Request
from pydantic import BaseModel, Field
from model import complete
app = FastAPI()

class Chat(BaseModel):
    message: str
"""
FLASK = """
import json
from flask import Flask, Response, jsonify, request
from model import complete
app = Flask(__name__)
"""
ORIGIN = "http://127.0.0.1:{port}"
ADDRESS = ["--host", "127.0.0.1", "--port", "{port}"]
MESSAGE = {"message": "{input}"}
CHAT = "@app.post('/chat')\ndef chat(body: Chat):\n    return {'reply': complete(body.message)}\n"


def app_with(start, routes):
    return {"model.py": MODEL, "app.py": start + textwrap.dedent(routes)}


def request_and_reply(manifest):
    keys = manifest.service.model_dump(exclude_defaults=True, exclude={"start"})
    return keys | {"url": keys["url"].removeprefix(ORIGIN)}


def test_a_streaming_service_is_drafted_whole_and_only_once(learn):
    routes = r"""
    class Turn(Chat):
        session_id: str

    @app.get("/health")
    def health():
        return {"ok": True}

    @app.post("/notes")
    def add_message(body: Chat):
        return {"saved": True}

    @app.post("/talk")
    def talk(body: Turn):
        def events():
            for word in complete(body.message):
                yield f"data: {json.dumps({'delta': word})}\n\n"
            yield "data: [DONE]\n\n"
        return StreamingResponse(events(), media_type="text/event-stream")
    """
    learnt = learn(app_with(FASTAPI, routes))
    service = learnt.only
    assert (service.id, service.adapter, service.secrets) == ("service", "http", ["OPENAI_API_KEY"])
    assert service.start == ["uvicorn", "app:app", *ADDRESS]
    assert request_and_reply(service) == {
        "url": "/talk",
        "ready": "/health",
        "body": {"message": "{input}", "session_id": "{session}"},
        "output": "delta",
    }
    assert learnt.choice.agents[0].notes == []
    assert learn({}).manifests == []


SHAPES = {
    "chat messages, and a nested reply": (
        FASTAPI,
        """
        class Line(BaseModel):
            role: str
            content: str

        class Talk(BaseModel):
            messages: list[Line]
            prompt: str = ""

        @app.post("/chat")
        def chat(talk: Talk):
            return {"id": "1", "choices": [{"message": {"content": complete(talk.messages)}}]}
        """,
        {"body": {"messages": "{messages}"}, "output": "choices[0].message.content"},
    ),
    "aliases, a history and a response model": (
        FASTAPI,
        """
        class Ask(BaseModel):
            question: str = Field(..., alias="userQuery")
            history: list[dict] = Field(default_factory=list)
            temperature: float | None = None

        class Answer(BaseModel):
            sources: list[str]
            answer: str

        @app.post("/chat", response_model=Answer)
        def chat(ask: Ask):
            return complete(ask)
        """,
        {"body": {"userQuery": "{input}", "history": "{turns}"}, "output": "answer"},
    ),
    "sessions that the service issues": (
        FASTAPI,
        """
        @app.post("/threads")
        def create():
            return {"id": new_id()}

        @app.post("/threads/{thread_id}/messages")
        def send(thread_id: str, text: Annotated[str, Body(embed=True)]) -> str:
            return complete(text)
        """,
        {
            "url": "/threads/{session}/messages",
            "body": {"text": "{input}"},
            "session_url": "/threads",
            "session": "id",
        },
    ),
    "a query, and a key in a header": (
        FASTAPI,
        """
        def check(x_api_key: str = Header()):
            assert x_api_key == os.environ["SHOP_API_KEY"]

        @app.get("/ask", dependencies=[Depends(check)])
        def ask(q: str, limit: int = 3):
            return dict(result=complete(q))
        """,
        {"url": "/ask?q={input}", "headers": {"x-api-key": "${SHOP_API_KEY}"}, "output": "result"},
    ),
    "a body that the code reads": (
        FASTAPI,
        """
        @app.put("/chat")
        async def chat(request: Request):
            data = await request.json()
            return JSONResponse({"response": complete(data["input"]["text"])})
        """,
        {"method": "PUT", "body": {"input": {"text": "{input}"}}, "output": "response"},
    ),
    "events of several types": (
        FASTAPI,
        r"""
        async def run(text):
            yield {"type": "status", "content": "thinking"}
            for word in complete(text):
                yield {"type": "token", "content": word}

        @app.post("/chat")
        async def chat(body: Chat):
            async def events():
                async for event in run(body.message):
                    yield f"data: {json.dumps(event)}\n\n"
            return StreamingResponse(events())
        """,
        {"body": MESSAGE, "output": "content", "event": "token"},
    ),
    "the events of sse-starlette": (
        FASTAPI,
        """
        def events(text):
            yield {"event": "sources", "data": json.dumps({"text": "a.md"})}
            yield {"event": "delta", "data": json.dumps({"text": complete(text)})}

        @app.post("/chat")
        def chat(body: Chat):
            return EventSourceResponse(events(body.message))
        """,
        {"body": MESSAGE, "output": "text", "event": "delta"},
    ),
    "Flask, with replies for errors": (
        FLASK,
        """
        @app.route("/chat", methods=["GET", "POST"])
        def chat():
            data = request.get_json() or {}
            if not data.get("message"):
                return jsonify({"text": "empty"}), 400
            reply = complete(data.get("message"), data.get("session_id"), data.get("tone"))
            return jsonify(status="ok", reply=reply)
        """,
        {"body": {"message": "{input}", "session_id": "{session}"}, "output": "reply"},
    ),
    "Flask, with a form": (
        FLASK,
        """
        @app.post("/chat")
        def chat():
            return complete(request.form["msg"])
        """,
        {
            "headers": {"Content-Type": "application/x-www-form-urlencoded"},
            "body": {"msg": "{input}"},
        },
    ),
}


@pytest.mark.parametrize(("start", "routes", "keys"), SHAPES.values(), ids=SHAPES)
def test_the_request_and_the_reply_are_read_from_the_route(learn, start, routes, keys):
    assert request_and_reply(learn(app_with(start, routes)).only) == {"url": "/chat", **keys}


def test_a_factory_in_src_with_the_prefixes_of_its_routers(learn):
    main = """
    from fastapi import FastAPI
    from shop import chat

    class Settings:
        API: str = "/api"
    settings = Settings()

    def create_app(debug=False):
        application = FastAPI()
        application.include_router(chat.router, prefix=f"{settings.API}/v1")
        return application
    """
    chat = FASTAPI.replace("app = FastAPI()", "router = APIRouter(prefix='/shop')")
    chat += CHAT.replace("@app", "@router")
    files = {"src/shop/__init__.py": "", "src/shop/main.py": main, "src/shop/chat.py": chat}
    service = learn(files | {"src/model.py": MODEL}).only
    options = ["--factory", "--app-dir", "src"]
    assert service.start == ["uvicorn", "shop.main:create_app", *options, *ADDRESS]
    assert service.url == f"{ORIGIN}/api/v1/shop/chat"


def test_a_flask_factory_with_a_blueprint_says_what_it_guessed(learn):
    package = """
    from flask import Flask

    def create_app():
        app = Flask(__name__)
        from .views import blueprint
        app.register_blueprint(blueprint, url_prefix="/api")
        return app
    """
    views = """
    from flask import Blueprint, request
    from model import complete
    blueprint = Blueprint("chat", __name__, url_prefix="/replaced")

    @blueprint.post("/stores/<int:store>/ask")
    def ask(store):
        return {"advice": complete(request.json["wish"], request.json["language"])}

    @blueprint.post("/feedback")
    def feedback():
        return {"reply": complete(request.json["text"])}
    """
    learnt = learn({"model.py": MODEL, "shop/__init__.py": package, "shop/views.py": views})
    assert learnt.only.start == ["flask", "--app", "shop:create_app", "run", *ADDRESS]
    assert request_and_reply(learnt.only) == {
        "url": "/api/stores/1/ask",
        "body": {"wish": "{input}", "language": "example"},
        "output": "advice",
    }
    assert learnt.choice.agents[0].notes == [
        "It calls `POST /api/stores/<int:store>/ask`. The agent may also be behind "
        "`POST /api/feedback`.",
        "Check that the user's text belongs in `wish`.",
        "The route needs `language`, `store`. Replace what was made up for that.",
        "Check that `advice` of the reply holds the answer.",
    ]


def test_an_agent_object_is_still_drafted_ahead_of_its_service(learn):
    route = CHAT.replace("complete(body.message)", "Runner.run_sync(support, body.message)")
    app = FASTAPI + "from agents import Runner\nfrom bot import support\n" + route
    learnt = learn({"bot.py": "from agents import Agent\nsupport = Agent()", "app.py": app})
    assert [(each.id, each.entrypoint) for each in learnt.manifests] == [
        ("support", "bot:support"),
        ("service", None),
    ]


def test_an_app_with_no_agent_behind_it_is_not_drafted(learn):
    app = FASTAPI.replace("from model import complete\n", "")
    app += "@app.post('/tasks')\ndef add_task(body: Chat):\n    return {'text': body.message}"
    assert learn({"app.py": app}).manifests == []


def test_an_app_that_no_server_can_load_gets_a_reason(learn):
    inner = textwrap.indent("app = FastAPI()\n" + CHAT + "return app", "    ")
    app = FASTAPI.replace("app = FastAPI()\n", "") + "def build(settings):\n" + inner
    learnt = learn({"model.py": MODEL, "app.py": app})
    assert learnt.left_out["chat"].reason == "no server can load its app by a name"
