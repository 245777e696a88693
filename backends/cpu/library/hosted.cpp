#include <new>

#include "backends/cpu/library/instance.h"
#include "backends/cpu/runtime/mapping.h"
#include "backends/cpu/runtime/thread_pool.h"

namespace ingot::cpu {
namespace {

/// Lives at the start of the mapping, before its instance.
struct Host {
  Mapping mapping;
  ThreadPool pool;
};

}  // namespace

Instance* create_instance(Model& model, int threads) {
  if (threads < 0 || threads > kMaxThreads) return nullptr;
  if (threads == 0) threads = available_threads();
  const int64_t bytes = Instance::memory_bytes(model.signature(), threads);
  const Mapping mapping = map_zeros(int64_t{sizeof(Host)} + bytes);
  if (mapping.data == nullptr) return nullptr;
  const Launcher shared{[](void* host, const Call& call) { return static_cast<Host*>(host)->pool.run(call); },
                        mapping.data};
  Instance* instance = Instance::create_in(model, mapping.data + sizeof(Host), bytes, shared);
  new (mapping.data) Host{mapping, {threads, instance->scratch(), model.signature().scratch_bytes}};
  return instance;
}

void destroy_instance(Instance* instance) {
  if (instance == nullptr || instance->owner() == nullptr) return;
  auto* host = static_cast<Host*>(instance->owner());
  const Mapping mapping = host->mapping;
  host->~Host();
  unmap(mapping);
}

}  // namespace ingot::cpu
