// Results go to stdout, and logs to stderr. Only terminal.cpp includes spdlog, whose headers are slow to compile.
#pragma once

#include "cli/report/console.h"
#include "cli/report/status_line.h"

namespace ingot::cli {

enum class Verbosity { quiet, normal, verbose };

/// A process has only one. On a terminal it shows what is going on, and has colour unless $NO_COLOR is set.
class Terminal final : public Console {
 public:
  Terminal();

  void set_verbosity(Verbosity verbosity);
  void error(const std::string& message) override;
  void warning(const Warning& warning) override;
  void info(const std::string& message) override;
  void detail(const std::string& message) override;
  void progress(std::string_view stage, int64_t done, int64_t total) override;
  void activity(std::string_view what) override;
  void print(std::string_view text, bool is_stdout_taken) override;

 private:
  bool shows_status_;
  StatusLine status_;
};

}  // namespace ingot::cli
