"""A model and where to reach it."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, JsonValue

from gatewright.spec.base import Amount, Model, Name, Variable
from gatewright.spec.providers import PRESETS

URL_PATTERN = r"^https?://[^\s/]+\S*$"
# Who answers a model's calls, from the weakest evidence to the strongest.
Mode = Literal["stub", "replay", "live"]

# A type checker cannot read a Literal that is built from a table.
if TYPE_CHECKING:
    ProviderName = str
else:
    ProviderName = Literal[*PRESETS]


class Price(Model):
    """Money for a million tokens."""

    input: Amount = Field(description="For input tokens.")
    output: Amount = Field(description="For output tokens, reasoning included.")
    cached_input: Amount | None = Field(
        None, description="For input tokens read from the provider's cache. By default, `input`."
    )
    cache_write: Amount | None = Field(
        None, description="For input tokens written to that cache. By default, `input`."
    )


class ModelSettings(Model):
    """A model behind an OpenAI-compatible endpoint."""

    name: Name = Field(description="The model's name at the provider, or an alias.")
    provider: ProviderName | None = Field(
        None,
        description="A preset that supplies `base_url` and `api_key_env`. "
        "With neither this nor `base_url`, it is `openai`.",
    )
    base_url: Annotated[str, Field(pattern=URL_PATTERN)] | None = Field(
        None, description="The endpoint, up to and including `/v1`."
    )
    api_key_env: Variable | None = Field(
        None, description="Name of the variable that holds the key. Never the key itself."
    )
    temperature: Annotated[float, Field(ge=0)] | None = Field(
        None, description="Sampling temperature."
    )
    max_tokens: Annotated[int, Field(ge=1)] | None = Field(
        None, description="Most tokens in a reply, reasoning included."
    )
    parameters: dict[str, JsonValue] = Field(
        {}, description="More keys of the request body, such as `top_p` or `seed`."
    )
    price: Price | None = Field(
        None, description="The model's price. By default it is looked up, in US dollars."
    )
    concurrency: Annotated[int, Field(ge=1)] | None = Field(
        None, description="The most requests that the provider gets at once."
    )
    requests_per_minute: Annotated[float, Field(gt=0)] | None = Field(
        None, description="The highest rate of requests, retries included."
    )


class LiteLlm(Model):
    """A LiteLLM configuration, whose `model_name`s become aliases."""

    config: Name = Field(description="The path of the file.")
    base_url: Annotated[str, Field(pattern=URL_PATTERN)] | None = Field(
        None, description="The proxy that serves it. Without one, each model is called directly."
    )
    api_key_env: Variable | None = Field(
        None, description="Name of the variable that holds the proxy's key."
    )
