"""The variables that a run and its agent see."""

import os
import sysconfig
from collections.abc import Iterable
from io import StringIO
from pathlib import Path

from gatewright.compiler.loading.source import read_source
from gatewright.compiler.problems import Problems
from gatewright.runtime.running.attempt import Setup
from gatewright.spec.providers import PRESETS

_NO_KEY = "none"


def read_env_file(file: Path) -> dict[str, str]:
    """Nothing if it is absent, as it is in CI."""
    problems = Problems()
    source = read_source(file, None, problems) if file.is_file() else None
    problems.finish()
    if source is None:
        return {}
    from dotenv import dotenv_values

    values = dotenv_values(stream=StringIO(source.text))
    return {name: value for name, value in values.items() if value and "\0" not in name + value}


def load_env_files(files: Iterable[Path]) -> None:
    """The environment wins over every file, and an earlier file over a later one."""
    for file in files:
        os.environ.update({k: v for k, v in read_env_file(file).items() if not os.getenv(k)})


def agent_environment(setup: Setup) -> dict[str, str]:
    target = setup.target
    # So that `python` exists even where the environment is not activated.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    env = {**os.environ, "PATH": path, **target.manifest.env}
    if not setup.can_call_live:
        # Clients need some key, and one that goes round the loopback endpoint must not be served.
        env |= {name: env.get(name) or _NO_KEY for name in target.secrets}
        model_key = target.endpoint.api_key_env if target.endpoint else None
        others = [key for _, key in PRESETS.values() if key in env]
        env |= dict.fromkeys(filter(None, ["OPENAI_API_KEY", model_key, *others]), _NO_KEY)
    elif target.endpoint and not env.get("OPENAI_API_KEY"):
        env["OPENAI_API_KEY"] = _NO_KEY
    return env
