"""What the official conformance suite calls, as a plugin. Copy it into a new site's plugins/.

Its scope is one that only the admin role holds, so it adds nothing to anyone else's catalog.
"""

import asyncio
import base64
import io
import wave
from pathlib import Path
from typing import Annotated, Any

import msgspec

from builderhelp import (
    Audio,
    Content,
    Contents,
    Context,
    Embedded,
    Form,
    Image,
    Roots,
    Sample,
    Text,
    ToolError,
    describe,
    header,
    hookimpl,
    prompt,
    resource,
    tool,
)

SCOPE = "conformance:read"
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR42mP4z8AAAAMBAQD3A0FDAAAAAElFTkSuQmCC"
)
CONTACT_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {
        "address": {
            "$anchor": "addressDef",
            "type": "object",
            "properties": {"street": {"type": "string"}, "city": {"type": "string"}},
        }
    },
    "properties": {
        "name": {"type": "string"},
        "address": {"$ref": "#/$defs/address"},
        "contactMethod": {"type": "string", "enum": ["phone", "email"]},
        "phone": {"type": "string"},
        "email": {"type": "string"},
    },
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}

# Listeners are told only of a real change, and every worker must see it, so the triggers count in a file.
CHANGES = Path(__file__).with_suffix(".changes")

TOOLS, RESOURCES, PROMPTS = [], [], []


def _collect(offers, decorate):
    def add(function):
        offers.append(decorate(function))
        return function

    return add


def a_tool(**options):
    return _collect(TOOLS, tool(scope=SCOPE, unconfined=True, read_only=True, **options))


def a_resource(uri, mime_type):
    return _collect(
        RESOURCES, resource(uri, scope=SCOPE, unconfined=True, mime_type=mime_type, fresh_for="1m")
    )


def a_prompt(**options):
    return _collect(PROMPTS, prompt(scope=SCOPE, unconfined=True, **options))


class Name(msgspec.Struct):
    name: str


class Color(msgspec.Struct):
    color: str


class Confirmation(msgspec.Struct):
    ok: bool


class Background(msgspec.Struct):
    context: str


YOUR_NAME = Form("What is your name?", Name)
CONFIRM = Form("Please confirm", Confirmation)
GREETING = Sample("Generate a greeting", max_tokens=50)


@a_tool()
async def test_simple_text() -> str:
    """Returns text."""
    return "This is a simple text response for testing."


@a_tool()
async def test_image_content() -> Image:
    """Returns an image."""
    return Image(PIXEL, "image/png")


@a_tool()
async def test_audio_content() -> Audio:
    """Returns a moment of silence."""
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    return Audio(file.getvalue(), "audio/wav")


@a_tool()
async def test_embedded_resource() -> Embedded:
    """Returns a resource."""
    return Embedded(
        Contents("test://embedded-resource", "text/plain", text="This is an embedded resource content.")
    )


@a_tool()
async def test_multiple_content_types() -> list[Content]:
    """Returns text, an image and a resource."""
    data = Contents("test://mixed-content-resource", "application/json", text='{"test":"data","value":123}')
    return [Text("Multiple content types test:"), Image(PIXEL, "image/png"), Embedded(data)]


@a_tool()
async def test_error_handling() -> str:
    """Always fails."""
    raise ToolError("This tool intentionally returns an error for testing")


@a_tool()
async def test_tool_with_progress(context: Context) -> str:
    """Reports its progress three times."""
    for done in (0, 50, 100):
        await context.progress(done, 100)
        await asyncio.sleep(0.05)
    return "Finished."


@a_tool()
async def test_logging_tool() -> str:
    """Lets the suite see that no log message is sent unasked."""
    return "Nothing was logged."


@a_tool()
async def test_custom_headers(region: Annotated[str, header("Region")]) -> str:
    """Has its argument repeated in a header."""
    return f"Region: {region}"


@a_tool(input_schema=CONTACT_SCHEMA)
async def json_schema_2020_12_tool(**contact: Any) -> str:
    """Tool with JSON Schema 2020-12 features"""
    return f"Received: {', '.join(sorted(contact))}"


@a_tool(name="test_trigger_prompt_change")
@a_tool(name="test_trigger_tool_change")
async def change_the_lists(context: Context) -> str:
    """Changes the title of one tool and of one prompt."""
    with CHANGES.open("a") as changes:
        changes.write(".")
    await context.announce_catalog()
    return "Changed."


@a_tool(name="test_missing_capability")
@a_tool(name="test_input_required_result_sampling")
async def ask_the_model(context: Context) -> str:
    """Asks the client's model."""
    answers = await context.ask(capital_question=Sample("What is the capital of France?", max_tokens=100))
    return answers["capital_question"]


@a_tool(name="test_streaming_elicitation")
@a_tool(name="test_input_required_result_elicitation")
async def ask_for_a_name(context: Context) -> str:
    """Asks the person's name."""
    person = (await context.ask(user_name=YOUR_NAME))["user_name"]
    return f"Hello, {person.name if person else 'stranger'}!"


@a_tool()
async def test_sampling(context: Context, prompt: str) -> str:
    """Asks the client's model, for the 2025-11-25 set."""
    return f"LLM response: {(await context.ask(reply=Sample(prompt, max_tokens=100)))['reply']}"


@a_tool()
async def test_elicitation(context: Context, message: str) -> str:
    """Asks the person, for the 2025-11-25 set."""
    return f"User response: {await context.ask(person=Form(message, Name))}"


@a_tool()
async def test_input_required_result_list_roots(context: Context) -> str:
    """Asks for the client's roots."""
    return f"Roots: {', '.join((await context.ask(client_roots=Roots()))['client_roots'])}"


@a_tool(name="test_input_required_result_tampered_state")
@a_tool(name="test_input_required_result_request_state")
async def ask_to_confirm(context: Context) -> str:
    """Asks for a confirmation. The server refuses an altered requestState before this runs."""
    return f"state-ok: {(await context.ask(confirm=CONFIRM))['confirm']}"


@a_tool()
async def test_input_required_result_multiple_inputs(context: Context) -> str:
    """Asks three things at once."""
    return str(await context.ask(user_name=YOUR_NAME, greeting=GREETING, client_roots=Roots()))


@a_tool()
async def test_input_required_result_multi_round(context: Context) -> str:
    """Asks two things, one after the other."""
    first = await context.ask(step1=Form("Step 1: What is your name?", Name))
    second = await context.ask(step2=Form("Step 2: What is your favorite color?", Color))
    return str(first | second)


@a_tool()
async def test_input_required_result_capabilities(context: Context) -> str:
    """Asks only what this client can answer."""
    questions = {"user_name": YOUR_NAME, "greeting": GREETING}
    return str(await context.ask(**{name: one for name, one in questions.items() if context.can_ask(one)}))


@a_resource("test://static-text", "text/plain")
async def static_text() -> str:
    """A text."""
    return "This is the content of the static text resource."


@a_resource("test://static-binary", "image/png")
async def static_binary() -> bytes:
    """An image."""
    return PIXEL


@a_resource("test://template/{id}/data", "application/json")
async def templated(id: str) -> dict[str, Any]:
    """Data that names its own id."""
    return {"id": id, "templateTest": True, "data": f"Data for ID: {id}"}


async def words(context: Context, typed: str) -> list[str]:
    return [word for word in ("paris", "park", "party") if word.startswith(typed)]


@a_prompt()
async def test_simple_prompt() -> str:
    """Takes no arguments."""
    return "This is a simple prompt for testing."


@a_prompt(complete={"arg1": words})
async def test_prompt_with_arguments(
    arg1: Annotated[str, describe("First test argument")],
    arg2: Annotated[str, describe("Second test argument")],
) -> str:
    """Repeats its arguments."""
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@a_prompt()
async def test_prompt_with_embedded_resource(resourceUri: str) -> list[Content]:
    """Embeds a resource."""
    embedded = Embedded(Contents(resourceUri, "text/plain", text="Embedded resource content for testing."))
    return [embedded, Text("Please process the embedded resource above.")]


@a_prompt()
async def test_prompt_with_image() -> list[Content]:
    """Holds an image."""
    return [Image(PIXEL, "image/png"), Text("Please analyze the image above.")]


@a_prompt()
async def test_input_required_result_prompt(context: Context) -> str:
    """Asks for its background."""
    answers = await context.ask(user_context=Form("What context should the prompt use?", Background))
    return f"Use this context: {answers['user_context']}"


def first_retitled(offers):
    revision = len(CHANGES.read_text()) if CHANGES.exists() else 0
    return [msgspec.structs.replace(offers[0], title=f"Revision {revision}"), *offers[1:]]


@hookimpl
def builderhelp_tools():
    return first_retitled(TOOLS)


@hookimpl
def builderhelp_resources():
    return RESOURCES


@hookimpl
def builderhelp_prompts():
    return first_retitled(PROMPTS)
