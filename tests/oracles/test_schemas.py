"""Answers under `--json-schema`, from a model that draws bytes almost at random, against the `jsonschema` package."""

import json

import jsonschema
import numpy as np
import pytest

from tests.support.c_api import Text
from tests.support.ingot_cli import compile_model, ingot
from tests.support.table_models import SIZE, table_model

TREE = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}, "maxItems": 2}}}
SCHEMAS = [
    {},
    {"type": "string", "minLength": 2, "maxLength": 5},
    {"type": "integer", "minimum": -17, "exclusiveMaximum": 230},
    {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
    {"type": "number", "minimum": -2.5, "maximum": 40.25},
    {"enum": ['a"b', "é", 1.5, None, [1, {"x": True}]]},
    {"type": "string", "enum": ["a", 1]},
    {"type": ["boolean", "null"]},
    {"type": "array", "items": {"type": "integer"}, "minItems": 1, "maxItems": 3},
    {"type": "array", "prefixItems": [{"const": 1}, {"type": "string"}], "items": False},
    {"anyOf": [{"type": "integer", "maximum": 0}, {"type": "array", "maxItems": 0}]},
    {"oneOf": [{"type": "integer"}, {"type": "string"}]},
    {"type": "object", "additionalProperties": {"type": "boolean"}},
    {"type": "object", "required": ["unlisted"]},
    TREE,
    {
        "$defs": {"name": {"type": "string", "maxLength": 8}},
        "type": "object",
        "properties": {
            "nick": {"$ref": "#/$defs/name"},
            "name": {"allOf": [{"$ref": "#/$defs/name"}]},
            "age": {"type": "integer"},
        },
        "required": ["name"],
        "additionalProperties": False,
    },
]


@pytest.fixture(scope="module")
def tape(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bytes")
    table = np.random.RandomState(0).standard_normal((SIZE, SIZE))
    table[:, [3 + byte for byte in b'"{}[],:\\u']] += 2
    return compile_model(table_model(folder, table), "tape", folder / "m.tape")


@pytest.mark.parametrize("schema", SCHEMAS, ids=json.dumps)
def test_every_answer_is_valid(schema, tape):
    text = Text(tape)
    text.set(json_schema=json.dumps(schema), temperature=1.5, top_k=0, top_p=1, max_tokens=60, seed=1)
    answers = [text.answer("generate", "a") for _ in range(40)]
    for answer in answers:
        jsonschema.validate(json.loads(answer), schema)
    assert len(set(answers)) > 1 or schema.get("enum") == ["a", 1]


def test_a_schema_file_as_users_save_it(tape, tmp_path):
    file = tmp_path / "my schema.json"
    file.write_bytes(b'\xef\xbb\xbf{\r\n "const": {"a": 1}\r\n}\r\n')
    assert json.loads(ingot("generate", tape, "--prompt=a", "--json-schema", file).stdout) == {"a": 1}


@pytest.mark.parametrize(
    ("schema", "status", "cause"),
    [
        ('{"type": "string", "pattern": "a+"}', 3, "pattern"),
        ('{"oneOf": [{"type": "integer"}, {"type": "number"}]}', 3, "oneOf"),
        ('{"$ref": "other.json"}', 3, "other.json"),
        ('{"type": "text"}', 2, "text"),
        ('{"type": "integer", "minimum": 3, "maximum": 2}', 2, "no value"),
        ('{"type": ', 2, "--json-schema"),
    ],
)
def test_refusals_name_their_cause(schema, status, cause, tape):
    result = ingot("generate", tape, "--prompt=a", "--json-schema", schema, check=False)
    assert (result.returncode, cause in result.stderr) == (status, True), result.stderr


def test_too_few_tokens_for_the_schema(tape):
    result = ingot(
        "generate", tape, "--prompt=a", "--max-tokens=3", '--json-schema={"const": "a long text"}', check=False
    )
    assert (result.returncode, "cut off" in result.stderr) == (1, True), result.stderr
