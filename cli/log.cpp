#include "cli/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

namespace ingot::cli {

void start_logging(Verbosity verbosity) {
  spdlog::set_default_logger(spdlog::stderr_color_st("ingot"));
  spdlog::set_pattern("%^%l%$: %v");
  spdlog::set_level(verbosity == Verbosity::quiet    ? spdlog::level::err
                    : verbosity == Verbosity::normal ? spdlog::level::info
                                                     : spdlog::level::debug);
}

void log_error(const std::string& message) { spdlog::error(message); }
void log_warning(const std::string& message) { spdlog::warn(message); }
void log_info(const std::string& message) { spdlog::info(message); }
void log_detail(const std::string& message) { spdlog::debug(message); }

}  // namespace ingot::cli
