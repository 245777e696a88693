"""A tape names what it stores, so it opens in an Ingot whose kernels have changed. Here the tape changes instead."""

import struct

import pytest

from tests.support.graphs import assert_close
from tests.support.ingot_cli import ingot, run
from tests.support.stored import STORED, stored_run
from tests.support.tape_checksums import SCRATCH_BYTES, places_of, resealed
from tests.support.tape_editor import add_constant, calls_of, edit_tape, kernel_named, values_of

MODELS = ["opcodes", "rows", "cnn-int8", "winograd", "blocks"]
# A kernel's lists of names, and the lists that follow them in a call.
MEMBERS = {"fields": "params", "operands": "operands"}


def edited(model, change, folder):
    return edit_tape(STORED / f"v2-{model}.tape", folder / "edited.tape", change)


def assert_gives_stored_outputs(tape, model, folder):
    feeds, expected = stored_run(f"v1-{model}.tape")
    assert_close(run(tape, feeds, folder), expected)


def reverse_kernels(plan):
    for kernel in plan["kernels"]:
        for names, values in MEMBERS.items():
            kernel.get(names, []).reverse()
            for call in calls_of(plan, kernel):
                call.get(values, []).reverse()
    plan["kernels"].reverse()
    for each in plan["instructions"]:
        each["kernel"] = len(plan["kernels"]) - 1 - each["kernel"]


def rotate_enums(plan):
    """Each value moves up by one. A value from a newer Ingot, which the plan does not use, comes first."""
    enums = {each["name"] for each in plan["enums"]}
    for kernel in plan["kernels"]:
        for place in (place for place, field in enumerate(kernel["fields"]) if field in enums):
            for call in calls_of(plan, kernel):
                call["params"][place] = add_constant(plan, plan["sizes"][call["params"][place]]["left"] + 1)
    steps = [step for each in plan["instructions"] for step in each.get("steps", [])]
    holders = {
        "kind": plan["sizes"],
        "layout": plan["buffers"],
        "action": plan["instructions"],
        "opcode": steps,
        "dtype": steps + plan["inputs"] + plan["outputs"],
    }
    for key, items in holders.items():
        for item in items:
            item[key] += 1
    for each in plan["enums"]:
        each["values"].insert(0, "novel")
    plan["enums"].reverse()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("change", [reverse_kernels, rotate_enums])
def test_the_order_of_names_does_not_matter(model, change, tmp_path):
    assert_gives_stored_outputs(edited(model, change, tmp_path), model, tmp_path)


def remove(plan, kernel, members, name):
    place = kernel[members].index(name)
    del kernel[members][place]
    return [call[MEMBERS[members]].pop(place) for call in calls_of(plan, kernel)]


@pytest.mark.parametrize(
    ("model", "kernel", "field", "default"),
    [
        ("rows", "gemm", "dilation_x", 1),
        ("rows", "gemm", "groups", 1),
        ("rows", "gemm", "high", 0x7F800000),
        ("rows", "gemm", "pad_left", 0),
        ("rows", "pack", "taps", 1),
        ("winograd", "winograd", "stride_y", 1),
    ],
)
def test_a_tape_opens_after_a_kernel_gains_a_field(model, kernel, field, default, tmp_path):
    def from_before_the_field(plan):
        slots = remove(plan, kernel_named(plan, kernel), "fields", field)
        assert {plan["sizes"][slot]["left"] for slot in slots} == {default}

    assert_gives_stored_outputs(edited(model, from_before_the_field, tmp_path), model, tmp_path)


def test_a_tape_opens_after_a_kernel_gains_an_operand(tmp_path):
    def from_before_biases(plan):
        normalize = kernel_named(plan, "normalize")
        remove(plan, normalize, "fields", "centred")
        assert {each["buffer"] for each in remove(plan, normalize, "operands", "bias")} == {-1}

    assert_gives_stored_outputs(edited("blocks", from_before_biases, tmp_path), "blocks", tmp_path)


@pytest.mark.parametrize("bytes_", [0, -1, 2**62])
def test_the_scratch_size_of_format_1_is_ignored(bytes_, tmp_path):
    tape = bytearray((STORED / "v1-winograd.tape").read_bytes())
    place = places_of(tape, SCRATCH_BYTES)[1]
    assert struct.unpack_from("<q", tape, place)[0] > 0
    struct.pack_into("<q", tape, place, bytes_)
    (tmp_path / "m.tape").write_bytes(resealed(tape, tape))
    assert_gives_stored_outputs(tmp_path / "m.tape", "winograd", tmp_path)


def rename(names, old, new):
    names[names.index(old)] = new


def refusal(model, change, folder):
    result = ingot("inspect", edited(model, change, folder), check=False)
    return result.returncode, result.stderr


NOVELTIES = {
    "kernel": ("rows", lambda plan: kernel_named(plan, "gemm").update(name="novel")),
    "gemm field": ("rows", lambda plan: rename(kernel_named(plan, "gemm")["fields"], "groups", "novel")),
    "gemm operand": ("rows", lambda plan: rename(kernel_named(plan, "gemm")["operands"], "bias", "novel")),
    "opcode": ("opcodes", lambda plan: rename(values_of(plan, "opcode"), "tanh", "novel")),
    "dtype": ("rows", lambda plan: rename(values_of(plan, "dtype"), "f32", "novel")),
    "format": ("blocks", lambda plan: rename(values_of(plan, "format"), "q4_k", "novel")),
    "layout": ("winograd", lambda plan: rename(values_of(plan, "layout"), "winograd_panels", "novel")),
    "action": ("rows", lambda plan: rename(values_of(plan, "action"), "measure", "novel")),
    "size_kind": ("blocks", lambda plan: rename(values_of(plan, "size_kind"), "mul", "novel")),
}


@pytest.mark.parametrize("what", NOVELTIES)
def test_what_a_newer_ingot_wrote_is_refused_by_name(what, tmp_path):
    status, message = refusal(*NOVELTIES[what], tmp_path)
    assert (status, f"the {what} novel" in message, "a newer one wrote it" in message) == (3, True, True), message


def retag(plan, old, new):
    layouts = values_of(plan, "layout")
    weight = next(each for each in plan["buffers"] if each["is_weight"] and layouts[each["layout"]] == old)
    weight["layout"] = layouts.index(new)


DAMAGES = {
    "layout panels, and is given one in winograd_panels": lambda plan: retag(plan, "panels", "winograd_panels"),
    "layout plain, and is given one in panels": lambda plan: retag(plan, "plain", "panels"),
    "gemm field depth twice": lambda plan: rename(kernel_named(plan, "gemm")["fields"], "groups", "depth"),
    "a call of the wrong length": lambda plan: kernel_named(plan, "gemm")["fields"].pop(),
    "an unknown kernel": lambda plan: plan["kernels"].pop(),
    "an unknown opcode": lambda plan: values_of(plan, "opcode").clear(),
    "a list of names is too long": lambda plan: values_of(plan, "opcode").extend([""] * 256),
}


@pytest.mark.parametrize("cause", DAMAGES)
def test_names_that_do_not_fit_the_plan_are_damage(cause, tmp_path):
    status, message = refusal("cnn-int8", DAMAGES[cause], tmp_path)
    assert (status, "damaged" in message, cause in message) == (2, True, True), message
