#include "backends/cpu/library/instance.h"

#include <new>

namespace ingot::cpu {
namespace {

constexpr int kInvalid = 2;

bool overlap(Span a, Span b) {
  const auto first = reinterpret_cast<uintptr_t>(a.data);
  const auto second = reinterpret_cast<uintptr_t>(b.data);
  return a.bytes > 0 && b.bytes > 0 && (first < second ? second - first < a.bytes : first - second < b.bytes);
}

}  // namespace

Instance::Instance(Model& model, Span memory, char* sizes, Launcher launcher)
    : model_(model),
      signature_(model.signature()),
      memory_(memory),
      owner_(launcher.owner),
      machine_(model, sizes + aligned(signature_.size_count * 8), reinterpret_cast<int64_t*>(sizes),
               sizes + aligned(signature_.size_count * 8) + aligned(signature_.arena_bytes), launcher) {}

Instance* Instance::create_in(Model& model, void* memory, std::size_t bytes, Launcher launcher) {
  static_assert(sizeof(Instance) <= kOwnBytes);
  if (memory == nullptr || bytes < static_cast<uint64_t>(memory_bytes(model.signature()))) return nullptr;
  char* start = static_cast<char*>(memory) + -reinterpret_cast<uintptr_t>(memory) % kAlignment;
  return new (start) Instance(model, {memory, bytes}, start + kOwnBytes, launcher);
}

int Instance::set_dim(const char* name, int64_t value) {
  for (int64_t index = 0; index < signature_.symbols.count; ++index) {
    if (__builtin_strcmp(signature_.symbols[index].name, name) != 0) continue;
    if (!machine_.set_symbol(index, value)) return kInvalid;
    model_.update_sizes(machine_.sizes);
    return 0;
  }
  new_error() << "the model has no dimension named " << name;
  return kInvalid;
}

int Instance::shape_of(const List<Port>& ports, int index, int64_t* shape) const {
  if (index < 0 || index >= ports.count) return -1;
  for (int64_t axis = 0; axis < ports[index].rank; ++axis) shape[axis] = machine_.sizes[ports[index].shape[axis]];
  return static_cast<int>(ports[index].rank);
}

bool Instance::is_usable(const char* role, const Port& port, Span buffer) {
  const char* fault = buffer.data == nullptr && buffer.bytes > 0 ? ": its data is null"
                      : overlap(buffer, memory_)                 ? ": it overlaps the instance's memory"
                      : machine_.bytes_of(port) < 0              ? ": it does not fit the arena"
                                                                 : nullptr;
  if (fault != nullptr) new_error() << role << port.name << fault;
  return fault == nullptr;
}

bool Instance::take_inputs(const Span* inputs) {
  for (const Port& port : signature_.inputs) {
    const Span input = *inputs++;
    if (!is_usable("input ", port, input)) return false;
    if (const int64_t bytes = machine_.bytes_of(port); input.bytes != static_cast<uint64_t>(bytes)) {
      new_error() << "input " << port.name << ": expected " << bytes << " bytes, found "
                  << static_cast<int64_t>(input.bytes)
                  << (signature_.symbols.count > 0 ? "; set its dimensions first" : "");
      return false;
    }
    if (input.bytes > 0) __builtin_memcpy(machine_.arena + port.offset, input.data, input.bytes);
  }
  return true;
}

bool Instance::give_outputs(const Span* outputs) {
  const List<Port>& ports = signature_.outputs;
  const auto used = [&](int64_t index) {
    return Span{outputs[index].data, static_cast<std::size_t>(machine_.bytes_of(ports[index]))};
  };
  for (int64_t index = 0; index < ports.count; ++index) {
    if (!is_usable("output ", ports[index], outputs[index])) return false;
    if (outputs[index].bytes < used(index).bytes) {
      new_error() << "output " << ports[index].name << ": it has " << machine_.bytes_of(ports[index])
                  << " bytes, and its buffer " << static_cast<int64_t>(outputs[index].bytes);
      return false;
    }
    for (int64_t earlier = 0; earlier < index; ++earlier) {
      if (!overlap(used(earlier), used(index))) continue;
      new_error() << "the outputs " << ports[earlier].name << " and " << ports[index].name << " overlap";
      return false;
    }
  }
  for (int64_t index = 0; index < ports.count; ++index) {
    if (const Span to = used(index); to.bytes > 0)
      __builtin_memcpy(to.data, machine_.arena + ports[index].offset, to.bytes);
  }
  return true;
}

int Instance::run(const Span* inputs, const Span* outputs) {
  if ((inputs == nullptr && signature_.inputs.count > 0) || (outputs == nullptr && signature_.outputs.count > 0)) {
    new_error() << "the list of inputs or of outputs is null";
    return kInvalid;
  }
  return take_inputs(inputs) && model_.execute(machine_) && give_outputs(outputs) ? 0 : kInvalid;
}

}  // namespace ingot::cpu
