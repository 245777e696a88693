// Where a command's words and results go: a terminal, or a program that has called it.
#pragma once

#include <functional>

#include "core/base/error.h"
#include "core/compiler/diagnostics.h"

namespace ingot::cli {

/// What a command has found, in each form that it can give. They stay usable after the command.
struct Findings {
  std::function<std::string()> text, json, page;
};

class Console : public compiler::Diagnostics {
 public:
  /// A cause of the command's failure. The command may go on, to give its results and other causes.
  virtual void error(const std::string& message) = 0;
  /// A result. It must keep off stdout if a report goes there.
  virtual void print(std::string_view text, bool is_stdout_taken) = 0;
  /// Whether findings may be asked for their page, which needs more work of the command.
  [[nodiscard]] virtual bool wants_pages() const { return false; }
  virtual void found(const Findings& /*findings*/) {}
};

/// The exception that is being handled, as the message and the status that a user gets.
Error current_failure();

}  // namespace ingot::cli
