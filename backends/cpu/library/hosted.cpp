#include <new>

#include "backends/cpu/library/instance.h"
#include "backends/cpu/runtime/host.h"

namespace ingot::cpu {
namespace {

/// Lives at the start of the mapping, before its instance.
struct Home {
  Host host;
  Mapping mapping;

  void destroy() {
    const Mapping own = mapping;
    this->~Home();
    unmap(own);
  }
};

}  // namespace

Instance* create_instance(Model& model, int threads) {
  if (threads < 0 || threads > kMaxThreads) return nullptr;
  const int64_t bytes = Instance::least_bytes(model.signature());
  const Mapping mapping = map_zeros(int64_t{sizeof(Home)} + bytes);
  if (mapping.data == nullptr) return nullptr;
  auto* home = new (mapping.data) Home{{model.signature(), threads == 0 ? available_threads() : threads}, mapping};
  const Launcher shared{[](void* own, const Call& call) { return static_cast<Home*>(own)->host.pool.run(call); }, home};
  Instance* instance = Instance::create_in(model, mapping.data + sizeof(Home), bytes, home->host.allocator(), shared);
  if (instance == nullptr) home->destroy();
  return instance;
}

void destroy_instance(Instance* instance) {
  if (instance != nullptr && instance->owner() != nullptr) static_cast<Home*>(instance->owner())->destroy();
}

}  // namespace ingot::cpu
