#include "python/binding/caller.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "builtin/registry.h"
#include "cli/options/compiler_flags.h"
#include "cli/options/config.h"
#include "core/base/interruption.h"

namespace ingot::python {
namespace {

const compiler::Registry& registry() {
  static const compiler::Registry builtin = builtin_registry();
  return builtin;
}

/// Taking the GIL may mean waiting for another thread, so it is rare.
void check_signals() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point next;
  if (Clock::now() < next) return;
  const nb::gil_scoped_acquire held;
  next = Clock::now() + std::chrono::milliseconds(100);
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

nb::str text_of(std::string_view bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

void Recorder::log(const char* level, const std::string& message) const {
  if (is_quiet) return;
  const nb::gil_scoped_acquire held;
  nb::module_::import_("logging").attr("getLogger")("ingot").attr(level)(text_of(message));
}

void Recorder::warning(const Warning& warning) {
  log("warning", fmt::format("{}; {} [{}]", warning.message, warning.hint, warning.code));
}

void Recorder::progress(std::string_view stage, int64_t done, int64_t total) {
  interruption_point();
  if (done == total) info(fmt::format("{}: {} samples", stage, total));
}

Caller::Caller(const std::string& name, const std::string& path, std::string_view keywords)
    : flags{{{registry(), console}, console, {path}}},
      commands(make_commands(flags)),
      command(*std::ranges::find(commands, name, &cli::Command::name)) {
  if (path.empty()) throw Error(Status::invalid, "the model's path is empty");
  apply_settings(commands, command, typed_keywords(commands, command, keywords), flags.call);
  complete_options(flags);
  console.is_quiet = flags.quiet;
}

LongWork::LongWork() { interruption_check = check_signals; }

LongWork::~LongWork() { interruption_check = nullptr; }

}  // namespace ingot::python
