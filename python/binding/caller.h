// What each call from Python into the compiler needs: its options, a place for its messages, and Ctrl-C.
#pragma once

#include <nanobind/nanobind.h>

#include "cli/options/command_table.h"

namespace ingot::python {

namespace nb = nanobind;

/// Bytes that are not UTF-8 become replacement characters.
nb::str text_of(std::string_view bytes);

/// Sends messages to Python's `logging`, and keeps the rest. Any thread may use it, with or without the GIL.
class Recorder final : public cli::Console {
 public:
  void warning(const Warning& warning) override;
  void info(const std::string& message) override { log("info", message); }
  void detail(const std::string& message) override { log("debug", message); }
  void progress(std::string_view stage, int64_t done, int64_t total) override;
  void error(const std::string& message) override { errors += (errors.empty() ? "" : "\n") + message; }
  void print(std::string_view text, bool /*is_stdout_taken*/) override { printed += text; }
  [[nodiscard]] bool wants_pages() const override { return true; }
  void found(const cli::Findings& given) override { findings = given; }

  bool is_quiet = false;
  std::string errors, printed;
  cli::Findings findings;

 private:
  void log(const char* level, const std::string& message) const;
};

/// A command with its file, and a config's keys as a JSON object.
struct Caller {
  Caller(const std::string& name, const std::string& path, std::string_view keywords);
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  Recorder console;
  cli::Flags flags;
  const cli::Commands commands;
  const cli::Command& command;
};

/// While it lives, the GIL is released, and a signal whose handler raises ends the compiler's work.
class LongWork {
 public:
  LongWork();
  LongWork(const LongWork&) = delete;
  LongWork& operator=(const LongWork&) = delete;
  ~LongWork();

 private:
  nb::gil_scoped_release released_;
};

void bind_session(nb::module_& module);
void bind_text(nb::module_& module);

}  // namespace ingot::python
