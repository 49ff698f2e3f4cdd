__import__("runpy").run_path(str(__import__("pathlib").Path(__file__).with_name("gatewright_nox.py")))  # gatewright: loader  # noqa: E501, RUF100  # fmt: skip
