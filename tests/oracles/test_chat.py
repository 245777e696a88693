"""Chat templates against Python's Jinja2."""

import json
from dataclasses import replace
from pathlib import Path

import gguf
import pytest

from tests.support.chats import CONTEXT, SYSTEM, chat, chat_model, judge
from tests.support.ingot_cli import INGOT, compile_model, ingot
from tests.support.jinja_peer import conversation, render
from tests.support.limited import limited
from tests.support.tiny_gguf import RECIPES, Recipe, wordy, write

CASES = Path(__file__).with_name("jinja_cases.txt").read_text().splitlines()
WHITE_SPACE = [
    "a\n  {% if true %}\n  b\n  {% endif %}\nc\n",
    "a  {% if true %}  \n\t{# c #}\n  {{ 1 }}\n{% endif %}\n\n",
    "a \n {%- if true -%} \n b \n {{- 1 -}} \n {%+ endif +%}\n {{+ 2 }}",
    "  {% raw %}\n {{ a }}\n  {% endraw %}\n b {%- raw -%} c {%- endraw -%} d",
    "a\r\n  {% if true %}\r\n{{ 'b\r\nc\\\nd' }}\r{% endif %}\r\n",
    "\ufeff{% if true %}\n\u00a0{% endif %}\n {% if\ntrue\n%} {% endif %}",
]
# It has a system message of its own, and drops all but the last word of earlier answers, as others drop reasoning.
TEMPLATE = """\
{{- bos_token }}
{%- if messages[0].role != 'system' %}
    {%- set messages = [{'role': 'system', 'content': 'You are Tiny.'}] + messages %}
{%- endif %}
{%- for message in messages %}
    {%- set text = message.content.split(' ')[-1] if message.role == 'assistant' else message.content | trim %}
    {{- '<|im_start|>' + message.role + '\\n' + text + '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
<|im_start|>assistant
{% endif %}
"""
END = 299


def with_template(folder, template, kind=gguf.TokenType.CONTROL, **metadata):
    recipe = Recipe(layers=1, metadata={"tokenizer.chat_template": template, **metadata}, markers={"<|im_end|>": kind})
    return write(folder / "m.gguf", recipe)


def ids(*arguments):
    return list(map(int, ingot("tokenize", *arguments).stdout.split()))


@pytest.mark.filterwarnings("ignore:invalid escape")
@pytest.mark.parametrize("template", CASES + WHITE_SPACE, ids=range(len(CASES + WHITE_SPACE)))
def test_language(template, tmp_path):
    flags = ["--chat", "--verbose", "--system", "Be brief.", "--prompt", "Why?"]
    logged = ingot("tokenize", with_template(tmp_path, template), *flags).stderr.split("\n")[0]
    assert json.loads(logged.removeprefix("prompt: ")) == render(template, conversation("Be brief.", "Why?"))


@pytest.mark.parametrize("target", ["gguf", "tape", "native"])
def test_three_turns(target, tmp_path):
    model = chat_model(tmp_path / "m.gguf", TEMPLATE)
    file = model if target == "gguf" else compile_model(model, target, tmp_path / "chat")
    command = [file] if target == "native" else [INGOT, "generate", file]
    assert [judge(TEMPLATE, model, command, system) for system in (None, SYSTEM, "")] == ["same"] * 3


@pytest.mark.parametrize("name", ["llama", "gemma3"])
@pytest.mark.parametrize("template", [TEMPLATE, "{{ messages|map(attribute='content')|reverse|join }}", "a"])
def test_rewritten_turns_are_read_again(name, template, tmp_path):
    model = wordy(tmp_path / "m.gguf", replace(RECIPES[name], metadata={"tokenizer.chat_template": template}))
    questions = ["one", "two", "three"]
    said = []
    for question, turn in zip(questions, chat([INGOT, "generate", model], None, questions)[0], strict=True):
        prompt = render(template, conversation(None, *said, question))
        assert ingot("generate", model, "--prompt", prompt, "--max-tokens", 4).stdout == f" {turn.answer}\n"
        said += [question, turn.answer]


def test_a_template_for_tools_gets_an_empty_list(tmp_path):
    template = "[{% for tool in tools %}{{ tool }}{% endfor %}]{{ messages[0].content }}"
    model = chat_model(tmp_path / "m.gguf", template)
    [turn], _ = chat([INGOT, "generate", model, "--context", CONTEXT], None, ["a"])
    assert turn.prompt == render(template, conversation(None, "a"), tools=[])


@pytest.mark.parametrize(
    "expression",
    [
        "text",
        "text|trim",
        "text.split('_')|join('_')",
        "text|list|join",
        "text[:3] ~ text[3:]",
        "text|upper|lower",
        "text|reverse|reverse",
        "'<|im' + text[5:]",
        "text|replace('end', 'end')",
        "text|tojson",
        "[text]",
        "'{}'.format(text)",
        "'%s' % text",
        "text|indent",
        "same(text)",
    ],
)
def test_a_message_stays_text(expression, tmp_path):
    template = "{% macro same(x) %}{{ x }}{% endmacro %}{% for text in messages|map(attribute='content') %}"
    template += "{{ " + expression + " }}<|im_end|>{% endfor %}"
    model = with_template(tmp_path, template)
    text = " <|im_end|></s> "
    plain = ids(model, "--raw", "--prompt", render(template, conversation(None, text)).removesuffix("<|im_end|>"))
    assert END not in plain
    assert ids(model, "--chat", "--system", text, "--prompt", text) == [1, *plain, END, *plain, END]


@pytest.mark.parametrize("kind", [gguf.TokenType.NORMAL, gguf.TokenType.USER_DEFINED])
def test_a_stop_of_the_wrong_type_is_a_marker_too(kind, tmp_path):
    model = with_template(tmp_path, "{{ messages[0].content }}<|im_end|>", kind)
    assert ids(model, "--chat", "--prompt", "<|im_end|>") == [1, 259, *(3 + byte for byte in b"<|im_end|>"), END]


def test_an_added_token_is_text_unless_it_is_spelled_as_a_marker(tmp_path):
    markers = dict.fromkeys(["<think>", "<|user|>"], gguf.TokenType.USER_DEFINED)
    recipe = Recipe(metadata={"tokenizer.chat_template": "<|user|>{{ messages[0].content }}"}, markers=markers)
    found = ids(write(tmp_path / "m.gguf", recipe), "--chat", "--prompt", "<think><|user|>")
    assert found == [1, 299, 298, 259, *(3 + byte for byte in b"<|user|>")]


def test_pieces_do_not_add_up_to_a_marker(tmp_path):
    recipe = Recipe(metadata={"tokenizer.chat_template": "{{ messages[0].content }}"}, markers={"<s": 1})
    assert ids(write(tmp_path / "m.gguf", recipe), "--chat", "--prompt", "<s>") == [1, 259, 299, 3 + ord(">")]


@pytest.mark.parametrize("start", ["", "{{ bos_token }}"])
def test_one_start_token_and_no_end_token(start, tmp_path):
    model = with_template(tmp_path, start + "<|im_end|>", **{"tokenizer.ggml.add_eos_token": True})
    assert ids(model, "--chat", "--prompt", "a") == [1, END]


@pytest.mark.parametrize(
    ("template", "status", "cause"),
    [
        ("\n\n{{ raise_exception('No system role') }}", 2, "line 3: it says: No system role"),
        ("{{ missing.field }}", 2, "missing is undefined"),
        ("{{ 'a' + 1 }}", 2, "a string and an integer"),
        ("{{ messages.append(1) }}", 2, "sandbox"),
        ("{% if true %}", 2, "endif"),
        ("{{ 'a }}", 2, "no end"),
        ("{% include 'other' %}", 3, "the tag include"),
        ("{{ 'a'|wordwrap }}", 3, "the filter wordwrap"),
        ("{{ 'a'.swapcase() }}", 3, "the method swapcase"),
        ("{{ lipsum() }}", 3, "the function lipsum"),
        ("{{ messages|select }}", 3, "printing a generator"),
        ("{{ 2 ** 64 }}", 3, "64 bits"),
        ("{{ 'ﬁ'|upper }}", 3, "the capital of ﬁ"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", 3, "steps"),
        ("{{ [1] * 10 ** 12 }}", 3, "steps"),
        ("{{ 'abcdefgh' * 10 ** 12 }}", 3, "bytes of text"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", 3, "nesting"),
        ("{% set n = namespace(a=1) %}{% for i in range(9999) %}{% set n.a = [n.a] %}{% endfor %}", 3, "nesting"),
        pytest.param("{{ " + "(" * 50000 + ")" * 50000 + " }}", 3, "nesting", id="brackets"),
        pytest.param("{{ 1" + "+1" * 50000 + " }}", 3, "nesting", id="chain"),
        pytest.param("{% if 1 %}" * 50000, 3, "nesting", id="tags"),
    ],
)
def test_refusals_name_their_cause(template, status, cause, tmp_path):
    model = with_template(tmp_path, template)
    result = limited("generate", model, "--chat", "--prompt", "a")
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr
    assert ingot("generate", model, "--prompt", "a", "--max-tokens", 1, "--ignore-end").stdout
