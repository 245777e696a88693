// Logs go to stderr. Only log.cpp includes spdlog, whose headers are slow to compile.
#pragma once

#include <string>

namespace ingot::cli {

enum class Verbosity { quiet, normal, verbose };

/// With colour on a terminal, unless $NO_COLOR is set.
void start_logging();
void set_verbosity(Verbosity verbosity);
void log_error(const std::string& message);
void log_warning(const std::string& message);
void log_info(const std::string& message);
/// Shown only on a terminal.
void log_progress(const std::string& message);
/// Shown with --verbose.
void log_detail(const std::string& message);

}  // namespace ingot::cli
