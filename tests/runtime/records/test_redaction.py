"""Known secrets are found in every spelling, and ordinary text is left alone."""

import base64
import html
import json
import shlex
import string
import textwrap
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.runtime.records.redaction.finder import SecretFinder
from gatewright.runtime.records.redaction.secret import with_marks
from gatewright.runtime.records.redaction.sources import KnownSecrets
from gatewright.runtime.records.redaction.split_secrets import hide_split_secrets

KEY = "q7Zr2LmX9vTb4KpW8sYd3NcF6hJg"
PEM = f"-----BEGIN PRIVATE KEY-----\n{KEY}\nb3RoZXJMaW5l==\n-----END PRIVATE KEY-----"
ACCOUNT = json.dumps({"type": "service_account", "project_id": "shop-123", "private_key": PEM})

seeded = settings(derandomize=True, max_examples=80, deadline=None, database=None)
odd_secrets = st.text(
    string.ascii_letters + "0123456789/+=&<>'\"\\%$ é", min_size=4, max_size=30
).map(lambda middle: f"Zq7{middle}9xK")


def finder_of(variables, declared=(), is_from_file=False):
    known = KnownSecrets(declared)
    known.add_variables(variables, is_from_file)
    return SecretFinder(known.secrets)


def hide(text, variables, **options):
    return with_marks(text, finder_of(variables, **options).find(text))


@seeded
@given(odd_secrets)
def test_a_usual_spelling_is_found_whole_and_can_be_put_back(secret):
    finder = finder_of({"A_TOKEN": secret})
    content = secret.encode()
    for text in (
        secret,
        quote(secret),
        quote_plus(secret),
        json.dumps(secret)[1:-1].replace("/", "\\/"),
        json.dumps(json.dumps(secret)[1:-1])[1:-1],
        repr(secret)[1:-1],
        repr(content)[2:-1],
        html.escape(secret),
        shlex.quote(secret).strip("'"),
        base64.b64encode(content).decode(),
        base64.urlsafe_b64encode(content).decode().rstrip("="),
        content.hex().upper(),
    ):
        (span,) = finder.find(f"is ({text}).")
        assert (span.start, span.end, span.variable) == (4, 4 + len(text), "A_TOKEN")
        assert finder.spell("A_TOKEN", span.spelling) == text
        assert finder.may_be_in(json.dumps({"log": text}, ensure_ascii=False).encode())


@seeded
@given(odd_secrets, st.binary(max_size=9), st.binary(max_size=9), st.integers(5, 76))
def test_base64_is_found_at_any_alignment_and_width(secret, before, after, width):
    encoded = base64.b64encode(before + secret.encode() + after).decode()
    wrapped = "\n".join(encoded[start : start + width] for start in range(0, len(encoded), width))
    left = hide(wrapped, {"A_TOKEN": secret}).replace("[A_TOKEN]", "").replace("\n", "")
    assert len(left) <= len(encoded) - len(secret.encode()) * 4 // 3 + 4


@seeded
@given(st.integers(1, 20))
def test_a_secret_is_found_over_lines_and_over_the_items_of_a_list(width):
    chunks = textwrap.wrap(KEY, width)
    assert hide("a\n" + "\n  ".join(chunks) + "\n.", {"A_KEY": KEY}) == "a\n[A_KEY]\n."

    stream = [{"type": "text", "delta": chunk} for chunk in ["It is ", *chunks]]
    assert hide_split_secrets(stream, finder_of({"A_KEY": KEY}))
    assert [event["delta"] for event in stream] == ["It is ", *["[A_KEY]"] * len(chunks)]


@pytest.mark.parametrize("piece", [KEY[:12], KEY[-14:], KEY[5:21]])
def test_what_a_cut_leaves_of_a_secret_is_hidden(piece):
    finder = finder_of({"A_KEY": KEY})
    (span,) = finder.find(f"got {piece}…")
    assert finder.spell(span.variable, span.spelling) == piece


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("DB", "postgres://app:Tr0ub4dor@db/shop", "Tr0ub4dor"),
        ("DB", "redis://:p%40ss%2Fw0rd@cache:6379/0", "p@ss/w0rd"),
        ("DB", "mysql://app:p@ss/w0rd@db/shop", "p@ss/w0rd"),
        ("DB", "jdbc:postgresql://db/shop?user=app&password=Tr0ub4dor&ssl=true", "Tr0ub4dor"),
        ("DB", "jdbc:sqlserver://db;user=sa;password={Tr0;ub4dor}", "Tr0;ub4dor"),
        ("DB", "Server=db;Uid=app;Pwd=two w0rds;", "two w0rds"),
        ("DB", "host=db password='two w0rds' user=app", "two w0rds"),
        ("DB", "app:Tr0ub4dor@tcp(db:3306)/shop", "Tr0ub4dor"),
        ("STORE", f"AccountName=shop;AccountKey={KEY}==;EndpointSuffix=net", f"{KEY}=="),
        ("REMOTE", f"https://{KEY}@git.invalid/shop.git", KEY),
        ("SENTRY_DSN", f"https://{KEY}@sentry.invalid/12", KEY),
        ("SEARCH", f"https://search.invalid/v1?q=a&apiKey={KEY}", KEY),
        ("SLACK_WEBHOOK_URL", f"https://hooks.invalid/services/T1/{KEY}", KEY),
        ("GH_PAT", KEY, KEY),
        ("DB_PASS", "swordfish", "swordfish"),
        ("MYSQL_PWD", "swordfish", "swordfish"),
        ("APP_CREDENTIALS", "app:Tr0ub4dor", "Tr0ub4dor"),
        ("SIGNING_KEY", PEM, "b3RoZXJMaW5l=="),
        ("ACCOUNT", ACCOUNT, KEY),
    ],
)
def test_the_secret_part_of_a_value_is_hidden_alone(name, value, secret):
    assert hide(f"it is {secret}.", {name: value}) == f"it is [{name}]."


def test_what_only_frames_a_secret_stays():
    text = '{ "type": "service_account" } of shop-123: -----BEGIN PRIVATE KEY-----'
    assert hide(text, {"A_CREDENTIALS": ACCOUNT, "A_KEY": PEM}) == text


@pytest.mark.parametrize("is_from_file", [False, True])
def test_ordinary_values_stay(is_from_file):
    variables = {
        "PWD": "/home/someone/projects/2024/shop-agent",
        "DATA": "/srv/data/2024/embeddings/latest",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/shop/account.json",
        "DB_HOST": "shop-db-1.eu-west-1.example.invalid",
        "MODEL": "claude-sonnet-4-5-20250929",
        "MAX_TOKENS": "100000",
        "USE_AUTH": "always",
        "HAS_CREDENTIALS": "true",
        "TOKENIZER": "cl100k_base",
        "INDEX_URL": "https://index.invalid:8443/v1?key=title&author=a@b.invalid",
    }
    text = " ".join(variables.values())
    assert hide(text, variables, is_from_file=is_from_file) == text


def test_a_password_that_is_a_common_word_is_hidden_only_in_a_passwords_place():
    text = "Use postgres: postgresql://postgres:postgres@db"
    hidden = hide(text, {"DB": "postgres://postgres:postgres@db"})
    assert hidden == "Use postgres: postgresql://postgres:[DB]@db"


def test_a_short_declared_secret_is_hidden_as_a_whole_word():
    variables = {"PIN": "4821", "UNUSED": "none"}
    hidden = hide("pin=4821, not 148210 or 3.4821 or none", variables, declared=variables)
    assert hidden == "pin=[PIN], not 148210 or 3.4821 or none"


def test_prose_with_the_words_of_a_secret_stays():
    text = "See the refund policy 2024."
    assert hide(text, {"CACHE_KEY": "refund-policy-2024"}) == text


def test_hiding_twice_changes_nothing_more():
    variables = {"TEAHOUSE_TOKEN": "TEAHOUSE"}
    assert hide(hide("a TEAHOUSE", variables), variables) == "a [TEAHOUSE_TOKEN]"
