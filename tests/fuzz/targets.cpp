// libFuzzer targets, one for each parser. INGOT_FUZZ_TARGET chooses it; scripts/fuzz/parsers.py runs them all.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "backends/cpu/compile.h"
#include "backends/cpu/runtime/session.h"
#include "backends/tape/tape.h"
#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/passes/passes.h"
#include "core/support/fail.h"
#include "core/text/jinja.h"
#include "core/text/tokenizer.h"
#include "frontends/gguf/import.h"
#include "frontends/json/model.h"
#include "frontends/onnx/import.h"
#include "frontends/tosa/import.h"
#include "tests/fuzz/mutators.h"

namespace ingot {
namespace {

/// A valid model may take any time. Larger ones than this are compiled, or verified, and not run.
constexpr int64_t kMostBytesToRun = 1 << 20;

std::string as_file(std::string_view bytes) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return "/proc/self/fd/" + std::to_string(descriptor);
}

bool is_quick(const cpu::Plan& plan) {
  const auto loops = [&](const cpu::Instruction& each) {
    // A chain's tensors take no memory, so they may be of any size.
    return each.action == cpu::Action::chain ||
           (each.action == cpu::Action::jump_unless && each.target <= &each - plan.instructions.data());
  };
  return std::max({plan.arena_bytes, plan.scratch_bytes, plan.weight_bytes}) <= kMostBytesToRun &&
         std::ranges::none_of(plan.instructions, loops);
}

void run_on_zeros(cpu::Interpreter& model) {
  cpu::Session session(model, 1);
  std::vector<Tensor> inputs;
  for (const cpu::Port& port : model.signature().inputs) {
    Ints shape;
    for (int64_t axis = 0; axis < port.rank; ++axis) shape.push_back(session.size(port.shape[axis]));
    if (element_count(shape) > kMostBytesToRun) return;
    inputs.emplace_back(port.dtype, shape);
  }
  session.run(inputs);
  (void)session.outputs();
}

/// What the compiler makes must pass the tape's own checks.
void compile_and_run(const Module& module) {
  PassManager passes;
  const cpu::Compiled compiled = cpu::compile(passes.run(module, common_pipeline()), passes);
  try {
    if (is_quick(compiled.plan)) run_on_zeros(*cpu::Interpreter::in_memory(compiled));
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("the tape is damaged") != std::string_view::npos) bug("{}", error.what());
    throw;
  }
}

void fuzz_onnx(std::string_view bytes) { compile_and_run(onnx_import::import_file(as_file(bytes), {}).module); }

void fuzz_gguf(std::string_view bytes) { compile_and_run(gguf::import_file(as_file(bytes), {}).module); }

void fuzz_json(std::string_view bytes) {
  const auto no_files = [](const std::string& path) -> Bindings { invalid("{} is not there", path); };
  compile_and_run(json::import_file(as_file(bytes), {}, no_files).module);
}

void fuzz_tosa(std::string_view bytes) { compile_and_run(tosa::import_graph(tosa::read(bytes, nullptr))); }

void fuzz_tape(std::string_view bytes) {
  // Past the checksums, which would stop every change before the verifier.
  const auto file = std::make_shared<CopiedFile>(as_file(bytes));
  const tape::Tape tape = tape::parse(file->bytes(), file);
  if (is_quick(tape.interpreter->plan())) run_on_zeros(*tape.interpreter);
}

void fuzz_tensor(std::string_view bytes) {
  const Tensor tensor = is_npy(bytes) ? parse_npy(bytes, nullptr) : parse_tensor_proto(bytes, nullptr);
  if (parse_tensor_proto(to_tensor_proto(tensor), nullptr).shape() != tensor.shape())
    bug("a tensor changed when it was written");
}

/// A vocabulary as an artifact stores it. Its last bytes also serve as the text.
void fuzz_tokenizer(std::string_view bytes) {
  constexpr size_t kTextBytes = 200;
  const text::Tokenizer tokenizer(bytes);
  const std::string_view text = bytes.substr(bytes.size() - std::min(bytes.size(), kTextBytes));
  for (const int64_t token : tokenizer.framed(tokenizer.encode(text, bytes.size() % 2 == 0)))
    (void)tokenizer.decode(token);
}

/// The bytes are a chat template.
void fuzz_template(std::string_view bytes) {
  const std::vector<text::Message> messages{
      {"system", "Be brief."}, {"user", " a\nb "}, {"assistant", "\xFF"}, {"user", "é"}};
  const std::string no_tables = std::string("GGUF\3") + std::string(19, '\0');
  const text::QuotedText prompt =
      text::jinja::render(bytes, messages, {{"bos_token", "<s>"}}, text::Unicode(text::Metadata(no_tables)));
  if (prompt.quoted.size() != prompt.bytes.size()) bug("a prompt lost track of what is quoted");
}

struct Target {
  void (*read)(std::string_view);
  void (*change)(fuzz::Random&, std::string&) = fuzz::set_a_number;
};

const Target& chosen_target() {
  static const std::map<std::string, Target> targets{{"onnx", {fuzz_onnx, fuzz::change_onnx}},
                                                     {"json", {fuzz_json, fuzz::change_json}},
                                                     {"gguf", {fuzz_gguf}},
                                                     {"tosa", {fuzz_tosa}},
                                                     {"tape", {fuzz_tape}},
                                                     {"template", {fuzz_template}},
                                                     {"tensor", {fuzz_tensor}},
                                                     {"tokenizer", {fuzz_tokenizer}}};
  static const Target& target = targets.at(std::getenv("INGOT_FUZZ_TARGET"));
  return target;
}

}  // namespace
}  // namespace ingot

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

/// A third of the changes are libFuzzer's own, which know no format.
extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  ingot::fuzz::Random random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string bytes(data, size);
  ingot::chosen_target().change(random, bytes);
  return bytes.copy(data, most);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace ingot;
  try {
    chosen_target().read({data, size});
  } catch (const Error& error) {
    if (error.status() != Status::bug) return 0;
    std::fprintf(stderr, "BUG: %s\n", error.what());
    std::abort();
  }
  return 0;
}
