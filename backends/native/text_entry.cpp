#include "backends/native/text_entry.h"

#include <fmt/format.h>

#include "backends/native/entry.h"

namespace ingot::native {
namespace {

constexpr const char* kTextHeader = R"(
// A language model's dimensions are "n", the tokens of this run; and where it has a cache, "past", the tokens before
// those, and "skip", the first ones whose logits are not wanted.

// The functions from here on need the C++ library: link a static library with -lstdc++, and compile source with
// -D{P}_WITH_TEXT.

// Text in, and text out. A text object has an instance of its own, and serves one call at a time. Texts are UTF-8.
typedef struct {p}_text {p}_text;
// NULL on failure.
{p}_text* {p}_text_create(int threads);
void {p}_text_destroy({p}_text* text);
// Why the last call failed. For NULL, why this thread's last {p}_text_create did.
const char* {p}_text_error(const {p}_text* text);

// Sets a flag of `ingot generate` or `ingot embed` by its name without the dashes, such as "temperature", "seed",
// "max-tokens", "stop" or "json-schema". Returns 0, or else a status.
int {p}_text_set({p}_text* text, const char* name, const char* value);

// Each returns how many values there are, and writes them if that many fit; or -1.
int64_t {p}_tokenize({p}_text* text, const char* source, int64_t* tokens, size_t capacity);
int64_t {p}_embed({p}_text* text, const char* source, float* vector, size_t capacity);

// Gets each piece of an answer, in whole characters and with a zero after it. Anything but 0 ends the answer.
typedef int (*{p}_callback)(const char* piece, size_t bytes, void* user);

// Each returns 0; or 1 if the answer was cut off; or a greater status on failure. The first continues a prompt. The
// second adds a user's message, unless that is NULL, and then the answer, to the conversation.
int {p}_generate({p}_text* text, const char* prompt, {p}_callback callback, void* user);
int {p}_chat({p}_text* text, const char* message, {p}_callback callback, void* user);

// The role is "system", "user", "assistant", "tool" or "developer".
int {p}_add_message({p}_text* text, const char* role, const char* content);
void {p}_clear_chat({p}_text* text);
// How many old turns have been dropped so far, because the context was full.
int64_t {p}_dropped_turns(const {p}_text* text);
)";

constexpr const char* kTextBridge = R"(
extern "C" [[gnu::visibility("default")]] void* {p}_model_for_text() {{ return can_run() ? &ingot::cpu::best_model() : nullptr; }}
)";

constexpr const char* kTextApi = R"(
#include <stdexcept>
#include "backends/cpu/text/c_functions.h"

extern "C" void* {p}_model_for_text();

struct {p}_text {{
  ingot::cpu::TextApi api;
}};

static thread_local ingot::cpu::Message text_failure;

{p}_text* {p}_text_create(int threads) try {{
  auto* model = static_cast<ingot::cpu::Model*>({p}_model_for_text());
  if (model == nullptr) throw std::runtime_error({p}_error(nullptr));
  return new {p}_text{{{{*model, threads}}}};
}} catch (const std::exception& error) {{
  (text_failure = {{}}) << error.what();
  return nullptr;
}}

INGOT_TEXT_FUNCTIONS({p}, text_failure.text())
)";

std::string with_prefix(const char* pattern, const std::string& prefix) {
  return fmt::format(fmt::runtime(pattern), fmt::arg("p", prefix), fmt::arg("P", macro_prefix(prefix)));
}

}  // namespace

std::string text_declarations(const std::string& prefix) { return with_prefix(kTextHeader, prefix); }
std::string text_bridge(const std::string& prefix) { return with_prefix(kTextBridge, prefix); }
std::string text_source(const std::string& prefix) { return with_prefix(kTextApi, prefix); }

}  // namespace ingot::native
