#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/ir/module.h"

namespace ingot {

struct Pass {
  std::string name;
  std::function<Module(const Module&)> run;
};
using Pipeline = std::vector<Pass>;

struct PassRecord {
  std::string name;
  double milliseconds;
  int64_t nodes_before;
  int64_t nodes_after;
};

/// Runs passes, verifying the module after each and keeping their times.
class PassManager {
 public:
  Module run(Module module, const Pipeline& pipeline);
  [[nodiscard]] const std::vector<PassRecord>& records() const { return records_; }

  std::function<void(const std::string& pass, const Module&)> after_pass;

 private:
  std::vector<PassRecord> records_;
};

}  // namespace ingot
