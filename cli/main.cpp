#include <filesystem>
#include <system_error>

#include "builtin/registry.h"
#include "cli/options/parser.h"
#include "cli/report/log.h"
#include "core/base/file.h"
#include "core/support/interrupt.h"

namespace ingot::cli {
namespace {

Status run_and_report(int argc, char** argv) {
  start_logging();
  try {
    clean_up_on_signals();
    const compiler::Registry registry = builtin_registry();
    LoggedDiagnostics diagnostics;
    const Status status = run_command_line(argc, argv, {registry, diagnostics});
    flush_stdout();
    return status;
  } catch (const Error& error) {
    log_error((error.status() == Status::bug ? "this is a bug in Ingot: " : "") + std::string(error.what()));
    return error.status();
  } catch (const std::filesystem::filesystem_error& error) {
    log_error(error.path1().string() + ": " + error.code().message());
    return Status::invalid;
  } catch (const std::system_error& error) {  // the system refused a write or a thread
    log_error(error.what());
    return Status::invalid;
  } catch (const std::bad_alloc&) {
    log_error("not enough memory");
    return Status::invalid;
  } catch (const std::length_error&) {
    log_error("not enough memory");
    return Status::invalid;
  } catch (const std::exception& error) {
    log_error(std::string("this is a bug in Ingot: ") + error.what());
    return Status::bug;
  }
}

}  // namespace
}  // namespace ingot::cli

int main(int argc, char** argv) { return static_cast<int>(ingot::cli::run_and_report(argc, argv)); }
