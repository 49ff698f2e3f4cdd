"""Write a request as the one message that a coding agent takes at a time."""

import base64
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.messages import INPUT_PLACEHOLDER, media_type_of, opening_messages
from gatewright.runtime.contract.request import Request
from gatewright.runtime.interface.seams import Message, Unavailable
from gatewright.runtime.traces.content import text_of

# Those that both programs take.
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_DATA_URL = re.compile(r"data:(?P<type>[\w/+.-]+);base64,(?P<data>[A-Za-z0-9+/=\s]+)")
# The programs refuse to start on nothing.
_EMPTY_MESSAGE = "(empty message)"


class Image(NamedTuple):
    """A picture that the model is shown with the prompt."""

    media_type: str
    content: bytes


class Prompt(NamedTuple):
    """What a coding agent is told in one turn."""

    text: str
    images: list[Image]


def write_prompt(request: Request, target: Target, *, is_first: bool) -> Prompt:
    """Return the new message. A session's first also tells of earlier turns and of the files."""
    template = target.prompts["user"].text if "user" in target.prompts else INPUT_PLACEHOLDER
    # The files are in the workspace, so their contents stay out of the message.
    *earlier, last = opening_messages(replace(request, fixture=None), template=template)
    text = text_of(last.get("content"))
    images = _images_in(last)
    if is_first:
        text = _after_turns(earlier, text) + _note_of_files(request, text)
        earlier_images = [image for message in earlier for image in _images_in(message)]
        images = earlier_images + images + _images_among_files(request)
    return Prompt(text if text.strip() else _EMPTY_MESSAGE, images)


def _after_turns(earlier: list[Message], text: str) -> str:
    """Put the earlier turns before a message. To send them again would do their work twice."""
    if not earlier:
        return text
    lines = ["This conversation has already begun:", ""]
    for message in earlier:
        role = message.get("role")
        said = text_of(message.get("content")) or json.dumps(message.get("tool_calls") or "")
        lines.append(f"<{role}>\n{said}\n</{role}>")
    return "\n".join([*lines, "", "The user now says:", "", text])


def _note_of_files(request: Request, text: str) -> str:
    names = [file.name for file in request.files if file.name not in text]
    return f"\n\nFiles in the working folder: {', '.join(names)}" if names else ""


def _images_among_files(request: Request) -> list[Image]:
    images = []
    for file in request.files:
        media_type = media_type_of(file.name)
        if media_type in _IMAGE_TYPES:
            images.append(Image(media_type, Path(file.path).read_bytes()))
    return images


def _images_in(message: Message) -> list[Image]:
    """Return the pictures among a message's parts. Raises Unavailable for any other medium."""
    content = message.get("content")
    images = []
    for part in content if isinstance(content, list) else ():
        if not isinstance(part, dict) or "text" in part:
            continue
        found = _DATA_URL.search(json.dumps(part))
        if not (found and found["type"] in _IMAGE_TYPES):
            reason = f"a coding agent cannot be sent this `{part.get('type')}` part of a message"
            raise Unavailable(f"{reason}; give it to the case under `files`")
        # Further padding does no harm, and a lack of it would.
        images.append(Image(found["type"], base64.b64decode(found["data"] + "===")))
    return images
