#include "backends/native/entry.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/cpu/library/instance.h"
#include "core/ir/symbols.h"
#include "core/support/text.h"

namespace ingot::native {
namespace {

// On x86-64 the weights go after all code and data, and are reached through a pointer, so that they may pass 2 GB.
constexpr const char* kBinaryData = R"(
#include "core/base/checksum.h"

asm(
#ifdef __x86_64__
    ".pushsection .lrodata, \"a\"\n"
#else
    ".pushsection .rodata\n"
#endif
#ifdef __linux__
    ".balign 4096\n"
#endif
    ".balign 64\n"
    "{symbol}_weight_bytes: .incbin \"" {file} "\"\n"
    "{symbol}_weight_bytes_end:\n"
    ".popsection\n"
    ".pushsection .data.rel.ro, \"aw\"\n"
    ".balign 8\n"
    ".globl {symbol}_weights\n"
    ".hidden {symbol}_weights\n"
    "{symbol}_weights: .dc.a {symbol}_weight_bytes\n"
    ".globl {symbol}_weight_span\n"
    ".hidden {symbol}_weight_span\n"
    "{symbol}_weight_span: .dc.a {symbol}_weight_bytes, {symbol}_weight_bytes_end\n"
    ".popsection");

extern "C" [[gnu::visibility("hidden")]] const char* const {symbol}_weight_span[2];

/// The weights' checksum is verified only once.
static bool weights_are_whole() {{
  static bool is_known = false;
  if (__atomic_load_n(&is_known, __ATOMIC_RELAXED)) return true;
  const auto& [begin, end] = {symbol}_weight_span;
  ingot::WeightChecksum checksum;
  checksum.add(begin, end - begin);
  if (checksum.value() != {checksum:#x}U) return false;
  __atomic_store_n(&is_known, true, __ATOMIC_RELAXED);
  return true;
}}

#ifdef __linux__
[[gnu::used, gnu::retain, gnu::section("{section}")]]
#endif
static const char {symbol}_contract_text[] =
{contract};
)";

constexpr const char* kChoice = R"(
namespace ingot::cpu {{
{declarations}
/// If the CPU supports none of the builds, this is the least demanding one.
static Isa best_isa() {{ return host_isa() < Isa::{least} ? Isa::{least} : host_isa() < Isa::{most} ? host_isa() : Isa::{most}; }}

static Model& best_model() {{
{choices}  return *{least}::kModel;
}}
}}  // namespace ingot::cpu
)";

constexpr const char* kMain = R"(
int main(int argc, char** argv) {{
  using namespace ingot::cpu;
  if (weights_are_whole()) return {main}(argc, argv, best_isa(), best_model());
  std::fputs("error: this program is damaged: its weights fail their checksum\n", stderr);
  return 2;
}}
)";

constexpr const char* kApi = R"(
namespace {{
using ingot::cpu::Instance;

Instance* inner(const {p}_instance* instance) {{ return reinterpret_cast<Instance*>(const_cast<{p}_instance*>(instance)); }}
{p}_instance* outer(Instance* instance) {{ return reinterpret_cast<{p}_instance*>(instance); }}
const ingot::cpu::Span* spans(const {p}_buffer* buffers) {{ return reinterpret_cast<const ingot::cpu::Span*>(buffers); }}
bool cpu_fits() {{ return ingot::cpu::host_isa() >= ingot::cpu::best_isa(); }}
bool can_run() {{ return cpu_fits() && weights_are_whole(); }}
}}  // namespace

{hosted}
{p}_instance* {p}_create_in(void* memory, size_t bytes) {{
  return can_run() ? outer(Instance::create_in(ingot::cpu::best_model(), memory, bytes)) : nullptr;
}}

const char* {p}_contract() {{ return ingot_contract_text; }}

int {p}_set_dim({p}_instance* instance, const char* name, int64_t value) {{ return inner(instance)->set_dim(name, value); }}

int {p}_set_input_shape({p}_instance* instance, int index, const int64_t* shape, int rank) {{
  return inner(instance)->set_input_shape(index, shape, rank);
}}

int {p}_run({p}_instance* instance, const {p}_buffer* inputs, const {p}_buffer* outputs) {{
  return inner(instance)->run(spans(inputs), spans(outputs));
}}

int {p}_compute({p}_instance* instance, const {p}_buffer* inputs) {{ return inner(instance)->compute(spans(inputs)); }}

int {p}_read_outputs({p}_instance* instance, const {p}_buffer* outputs) {{
  return inner(instance)->read_outputs(spans(outputs));
}}

int64_t {p}_input_bytes(const {p}_instance* instance, int index) {{ return inner(instance)->input_bytes(index); }}
int64_t {p}_output_bytes(const {p}_instance* instance, int index) {{ return inner(instance)->output_bytes(index); }}

int {p}_input_shape(const {p}_instance* instance, int index, int64_t* shape) {{
  return inner(instance)->input_shape(index, shape);
}}

int {p}_output_shape(const {p}_instance* instance, int index, int64_t* shape) {{
  return inner(instance)->output_shape(index, shape);
}}

const char* {p}_error(const {p}_instance* instance) {{
  if (instance != nullptr) return inner(instance)->error();
  if (!cpu_fits()) return "this model needs a CPU with {least}, fma and f16c; compile it with --cpu portable";
  if (!weights_are_whole()) return "this model is damaged: its weights fail their checksum";
  return "there is too little memory, or the number of threads is out of range";
}}
)";

constexpr const char* kHostedApi = R"({p}_instance* {p}_create(int threads) {{
  return can_run() ? outer(ingot::cpu::create_instance(ingot::cpu::best_model(), threads)) : nullptr;
}}

void {p}_destroy({p}_instance* instance) {{ ingot::cpu::destroy_instance(inner(instance)); }}
)";

constexpr const char* kHeader = R"({mark}.
#ifndef {P}_INGOT_H
#define {P}_INGOT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

// The most bytes that each tensor can have, if its sizes have bounds.
{ports}
#define {P}_MAX_RANK {rank}
{memory}

// Instances are independent. Each serves one call at a time.
typedef struct {p}_instance {p}_instance;

// A dense, row-major tensor's memory.
typedef struct {p}_buffer {{
  void* data;
  size_t bytes;
}} {p}_buffer;

{hosted}// An instance for one thread, in the caller's memory: {P}_MEMORY_BYTES, or where sizes have no bounds, as much as
// runs may take. It needs no destroying. NULL on failure.
{p}_instance* {p}_create_in(void* memory, size_t bytes);

// The contract, as JSON.
const char* {p}_contract(void);

// Each sets dynamic sizes until they are set again: a dimension by its name, or all those of one input. A dimension
// starts at its lower bound, but a batch without bounds at 1. Returns 0, or 2 for invalid input.
int {p}_set_dim({p}_instance* instance, const char* name, int64_t value);
int {p}_set_input_shape({p}_instance* instance, int index, const int64_t* shape, int rank);

// Takes a buffer for each input, of exactly its size, and one for each output, of at least its size. An output may
// overlap an input. It allocates only for sizes without bounds that need more memory than any before. Returns 0; or 2
// for invalid input or too little memory, and then no output is written.
int {p}_run({p}_instance* instance, const {p}_buffer* inputs, const {p}_buffer* outputs);

// The two halves of a run. Between them, the size of every output is known.
int {p}_compute({p}_instance* instance, const {p}_buffer* inputs);
int {p}_read_outputs({p}_instance* instance, const {p}_buffer* outputs);

// Each fills `shape`, which has room for {P}_MAX_RANK sizes, and returns the rank; or -1 if there is no such tensor.
// A size that depends on the data is known after the run.
int {p}_input_shape(const {p}_instance* instance, int index, int64_t* shape);
int {p}_output_shape(const {p}_instance* instance, int index, int64_t* shape);
// The same as a number of bytes; or -1 if there is no such tensor, or if it cannot have the current sizes.
int64_t {p}_input_bytes(const {p}_instance* instance, int index);
int64_t {p}_output_bytes(const {p}_instance* instance, int index);

// Why the instance's last call failed. For NULL, why an instance could not be created.
const char* {p}_error(const {p}_instance* instance);
{more}
#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr const char* kHostedHeader =
    R"(// An instance with its own memory. `threads` is 0 for every available core, and at most 256. NULL on failure.
{p}_instance* {p}_create(int threads);
void {p}_destroy({p}_instance* instance);

)";

std::string choice_among(const std::vector<cpu::Isa>& isas) {
  std::string declarations;
  std::string choices;
  for (const cpu::Isa isa : isas) {
    declarations += fmt::format("namespace {} {{ extern Model* const kModel; }}\n", name_of(isa));
    if (isa != isas[0]) choices += fmt::format("  if (best_isa() == Isa::{0}) return *{0}::kModel;\n", name_of(isa));
  }
  return fmt::format(fmt::runtime(kChoice), fmt::arg("declarations", declarations), fmt::arg("choices", choices),
                     fmt::arg("least", name_of(isas.front())), fmt::arg("most", name_of(isas.back())));
}

std::string describe(const cpu::Plan& plan, const cpu::PortInfo& port) {
  std::vector<std::string> sizes;
  for (const cpu::Slot slot : port.shape) {
    const auto symbol = std::ranges::find(plan.symbols, slot, &cpu::SymbolInfo::slot);
    sizes.push_back(symbol != plan.symbols.end()
                        ? quote(declared_name(symbol->name)) +
                              (symbol->max < kNoBound ? fmt::format(" {}..{}", symbol->min, symbol->max) : "")
                    : plan.sizes[slot].kind == cpu::Size::Kind::constant ? std::to_string(plan.sizes[slot].left)
                                                                         : "varies");
  }
  return fmt::format("{}: {}[{}]", quote(port.name), name_of(port.dtype), join(sizes));
}

std::string port_macros(const std::string& start, const cpu::Plan& plan, const std::vector<cpu::PortInfo>& ports) {
  std::string text = fmt::format("#define {}_COUNT {}\n", start, ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    int64_t bytes = size_of(ports[i].dtype);
    const cpu::Buffer& buffer = plan.buffers[ports[i].buffer];
    const int64_t room = buffer.grows ? INT64_MAX : buffer.bytes;
    for (const cpu::Slot slot : ports[i].shape) {
      const auto symbol = std::ranges::find(plan.symbols, slot, &cpu::SymbolInfo::slot);
      const int64_t most = symbol != plan.symbols.end() && symbol->max < kNoBound ? symbol->max
                           : plan.sizes[slot].kind == cpu::Size::Kind::constant   ? plan.sizes[slot].left
                                                                                  : room;
      if (__builtin_mul_overflow(bytes, most, &bytes) || bytes > room) bytes = room;
    }
    const std::string macro = bytes == INT64_MAX ? fmt::format("// {}_{} has no bound.", start, i)
                                                 : fmt::format("#define {}_{}_BYTES {}  //", start, i, bytes);
    text += fmt::format("{} {}\n", macro, describe(plan, ports[i]));
  }
  return text;
}

}  // namespace

std::string binary_data(const std::string& symbol, const std::string& weights_file, uint64_t checksum,
                        const std::string& contract) {
  constexpr size_t kLineBytes = 64;
  std::vector<std::string> lines;
  for (size_t at = 0; at < contract.size(); at += kLineBytes)
    lines.push_back("    " + quote(contract.substr(at, kLineBytes)));
  return fmt::format(fmt::runtime(kBinaryData), fmt::arg("symbol", symbol), fmt::arg("file", weights_file),
                     fmt::arg("checksum", checksum), fmt::arg("section", kContractSection),
                     fmt::arg("contract", join(lines, "\n")));
}

std::string main_source(const cpu::Plan& plan, const std::vector<cpu::Isa>& isas) {
  return "#include <cstdio>\n#include \"backends/cpu/runtime/model.h\"\n" + choice_among(isas) +
         fmt::format(fmt::runtime(kMain),
                     fmt::arg("main", plan.vocabulary == cpu::kNoBuffer ? "executable_main" : "text_main"));
}

std::string api_source(const Library& library, const std::vector<cpu::Isa>& isas) {
  const std::string hosted =
      library.is_hosted ? fmt::format(fmt::runtime(kHostedApi), fmt::arg("p", library.prefix)) : "";
  return "#include \"backends/cpu/library/instance.h\"\n" + choice_among(isas) +
         fmt::format(fmt::runtime(kApi), fmt::arg("p", library.prefix), fmt::arg("hosted", hosted),
                     fmt::arg("least", name_of(isas[0])));
}

std::string macro_prefix(std::string prefix) {
  for (char& letter : prefix) letter = static_cast<char>(std::toupper(letter));
  return prefix;
}

std::string api_header(const Library& library, const cpu::Plan& plan, const std::string& more) {
  const std::string upper = macro_prefix(library.prefix);
  const cpu::Signature sizes{
      .size_count = std::ssize(plan.sizes), .arena_bytes = plan.arena_bytes, .scratch_bytes = plan.scratch_bytes};
  const std::string memory =
      plan.has_fixed_arena() ? fmt::format("#define {}_MEMORY_BYTES {}", upper, cpu::Instance::memory_bytes(sizes))
                             : fmt::format("// For {}_MEMORY_BYTES, bound every size with {}.", upper,
                                           plan.vocabulary != cpu::kNoBuffer ? "--context" : "--dim or --input-shape");
  const std::string ports =
      port_macros(upper + "_INPUT", plan, plan.inputs) + port_macros(upper + "_OUTPUT", plan, plan.outputs);
  const std::string hosted =
      library.is_hosted ? fmt::format(fmt::runtime(kHostedHeader), fmt::arg("p", library.prefix)) : "";
  return fmt::format(fmt::runtime(kHeader), fmt::arg("p", library.prefix), fmt::arg("P", upper),
                     fmt::arg("mark", kSourceMark), fmt::arg("ports", ports), fmt::arg("rank", kMaxRank),
                     fmt::arg("memory", memory), fmt::arg("more", more), fmt::arg("hosted", hosted));
}

}  // namespace ingot::native
