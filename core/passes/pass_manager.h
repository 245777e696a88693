#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/ir/module.h"
#include "core/passes/rewriter.h"

namespace ingot {

/// Either a function, or rules for rewrite().
struct Pass {
  std::string name;
  std::function<Module(const Module&)> run;
  Rules rules = {};
  /// Models do not compile without it, so users cannot switch off the pass, or a rule that only such passes have.
  bool is_required = false;
};
using Pipeline = std::vector<Pass>;

/// What the `fuse` pass may fuse: nothing, chains of elementwise nodes, or such chains with the conv or matmul before.
enum class Fusion { none, elementwise, full };
inline constexpr const char* kFusionNames[] = {"none", "elementwise", "full"};
constexpr const char* name_of(Fusion fusion) { return kFusionNames[static_cast<int>(fusion)]; }

struct PassOptions {
  /// Names of passes, and of rules.
  std::set<std::string, std::less<>> disabled;
  Fusion fusion = Fusion::full;
};

struct PassRecord {
  std::string name;
  double milliseconds;
  int64_t nodes_before;
  int64_t nodes_after;
  /// How often each rule changed something.
  std::map<std::string, int64_t> rewrites;
};

/// Runs passes, verifying the module after each and keeping their times.
class PassManager {
 public:
  Module run(Module module, const Pipeline& pipeline);
  [[nodiscard]] const std::vector<PassRecord>& records() const { return records_; }

  PassOptions options;
  std::function<void(const std::string& pass, const Module&)> after_pass;

 private:
  std::vector<PassRecord> records_;
};

}  // namespace ingot
