#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/support/warning.h"

namespace ingot::compiler {

/// Takes what the compiler has to say while it works; the compiler itself prints nothing, and throws its errors.
/// This base class drops everything.
class Diagnostics {
 public:
  virtual ~Diagnostics() = default;

  /// Also recorded in the contract.
  virtual void warning(const Warning& /*warning*/) {}
  /// A choice that the compiler made, or a figure that it measured.
  virtual void info(const std::string& /*message*/) {}
  /// Of interest only to someone who is looking for a cause.
  virtual void detail(const std::string& /*message*/) {}
  /// Called after each sample of a stage that runs samples.
  virtual void progress(std::string_view /*stage*/, int64_t /*done*/, int64_t /*total*/) {}
  /// What the compiler is busy with from now on; empty for nothing.
  virtual void activity(std::string_view /*what*/) {}
};

/// Reports an activity for as long as it lives.
class Activity {
 public:
  Activity(Diagnostics& diagnostics, std::string_view what) : diagnostics_(diagnostics) { diagnostics.activity(what); }
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity() { diagnostics_.activity({}); }

 private:
  Diagnostics& diagnostics_;
};

}  // namespace ingot::compiler
