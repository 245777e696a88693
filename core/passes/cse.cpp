#include <algorithm>
#include <unordered_map>

#include "core/passes/cloner.h"
#include "core/passes/passes.h"

namespace ingot {
namespace {

/// Constants up to this size are compared by value, larger ones by name.
constexpr int64_t kComparedElements = 16;

struct AppendKey {
  std::string& key;

  template <class Plain>
  void operator()(const Plain& value) const {
    key.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void operator()(const Dim& dim) const { (*this)(dim.is_static() ? dim.constant() : dim.hash()); }
  void operator()(const std::string& text) const { key += text; }
  template <class T>
  void operator()(const std::vector<T>& items) const {
    (*this)(items.size());
    for (const T& item : items) (*this)(item);
  }
};

std::string key_of(Val x) {
  std::string key(x.node().op->name);
  const AppendKey append{key};
  if (x.is(op::constant) && x.count().value() <= kComparedElements) {
    append(x.dtype());
    append(x.shape());
    return key.append(x.binding()->load().bytes());
  }
  append(x.node().inputs.size());
  for (const Value* input : x.node().inputs) append(reinterpret_cast<uintptr_t>(input));
  for (const NamedAttribute& attribute : x.node().attributes) std::visit(append, attribute.value);
  return key;
}

}  // namespace

Module eliminate_common_subexpressions(const Module& module) {
  struct Seen {
    Val value;
    int64_t scope = -1;
  };
  std::unordered_map<std::string, Seen> seen;
  Cloner cloner(module);
  cloner.builder().on_emit = [&](Val x) -> Val {
    if (!x.node().regions.empty()) return {};
    const Ints open_scopes = x.builder().scope_path();
    Seen& earlier = seen[key_of(x)];
    if (std::ranges::count(open_scopes, earlier.scope) > 0) return earlier.value;
    earlier = {x, open_scopes.back()};
    return {};
  };
  cloner.copy_all();
  return cloner.finish();
}

}  // namespace ingot
