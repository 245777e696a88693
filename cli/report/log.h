// Logs go to stderr. Only log.cpp includes spdlog, whose headers are slow to compile.
#pragma once

#include <string>

#include "core/compiler/diagnostics.h"
#include "core/support/stopwatch.h"

namespace ingot::cli {

enum class Verbosity { quiet, normal, verbose };

/// With colour on a terminal, unless $NO_COLOR is set.
void start_logging();
void set_verbosity(Verbosity verbosity);
void log_error(const std::string& message);
void log_info(const std::string& message);
/// Shown with --verbose.
void log_detail(const std::string& message);

class LoggedDiagnostics final : public compiler::Diagnostics {
 public:
  void warning(const Warning& warning) override;
  void info(const std::string& message) override { log_info(message); }
  void detail(const std::string& message) override { log_detail(message); }
  /// Logs the end of a stage. On a terminal, it also logs every few seconds before that.
  void progress(std::string_view stage, int64_t done, int64_t total) override;

 private:
  Stopwatch since_progress_;
};

}  // namespace ingot::cli
