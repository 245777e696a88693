#include "cli/report/console.h"

#include <filesystem>

namespace ingot::cli {

Error current_failure() {
  const std::string bug = "this is a bug in Ingot: ";
  try {
    throw;
  } catch (const Error& error) {
    return error.status() == Status::bug ? Error(Status::bug, bug + error.what()) : error;
  } catch (const std::filesystem::filesystem_error& error) {
    return {Status::invalid, error.path1().string() + ": " + error.code().message()};
  } catch (const std::system_error& error) {  // the system refused a write or a thread
    return {Status::invalid, error.what()};
  } catch (const std::bad_alloc&) {
    return {Status::invalid, "not enough memory"};
  } catch (const std::length_error&) {
    return {Status::invalid, "not enough memory"};
  } catch (const std::exception& error) {
    return {Status::bug, bug + error.what()};
  }
}

}  // namespace ingot::cli
