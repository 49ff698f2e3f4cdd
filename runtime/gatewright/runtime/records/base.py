"""The base class of the records that are stored or printed as JSON."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A frozen model. Its validator is built on first use, which keeps imports quick."""

    model_config = ConfigDict(frozen=True, defer_build=True)
