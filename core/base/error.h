#pragma once

#include <stdexcept>
#include <string>

namespace ingot {

/// The process's exit status.
enum class Status { done = 0, check_failed = 1, invalid = 2, unsupported = 3, bug = 4 };

class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

/// Runs `body`, putting `place` before the message of any Error it throws.
template <class Body>
decltype(auto) in_context(const std::string& place, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.status(), place + ": " + error.what());
  }
}

}  // namespace ingot
