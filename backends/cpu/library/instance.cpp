#include "backends/cpu/library/instance.h"

#include <new>

#include "backends/cpu/kernels/fields.h"
#include "core/base/dimensions.h"

namespace ingot::cpu {
namespace {

constexpr int kInvalid = 2;

bool overlap(Span a, Span b) {
  const auto first = reinterpret_cast<uintptr_t>(a.data);
  const auto second = reinterpret_cast<uintptr_t>(b.data);
  return a.bytes > 0 && b.bytes > 0 && (first < second ? second - first < a.bytes : first - second < b.bytes);
}

/// The dimension itself, or an alias of it.
bool goes_by(const Symbol& symbol, const char* name) {
  const std::size_t length = __builtin_strlen(name);
  return __builtin_strncmp(symbol.name, name, length) == 0 &&
         (symbol.name[length] == '\0' || symbol.name[length] == kAliasMark);
}

/// Unlike ordinary stores, these do not first read the lines that they fill.
void copy_past_the_cache(char* to, const char* from, int64_t bytes) {
  int64_t done = 0;
#if defined(__x86_64__)
  using Lanes = char __attribute__((vector_size(16)));
  done = min(bytes, static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kCacheLine));
  __builtin_memcpy(to, from, done);
  for (Lanes lanes; done + 16 <= bytes; done += 16) {
    __builtin_memcpy(&lanes, from + done, 16);
    asm("movntdq %1, %0" : "=m"(*reinterpret_cast<Lanes*>(to + done)) : "x"(lanes));
  }
  asm volatile("sfence" ::: "memory");
#endif
  __builtin_memcpy(to + done, from + done, bytes - done);
}

/// Whether the first of these tensors would have left the caches by the time that the last is copied.
bool exceed_the_caches(const Machine& machine, const List<Port>& ports) {
  constexpr int64_t kUsualCacheBytes = 24 << 20;
  int64_t bytes = 0;
  for (const Port& port : ports) bytes += min(machine.bytes_of(port), kUsualCacheBytes + 1);
  return bytes > kUsualCacheBytes;
}

/// One core cannot use all of the memory's bandwidth, so the threads share a large tensor.
void copy_tensor(Machine& machine, void* to, const void* from, int64_t bytes, bool is_uncached) {
  static constexpr int64_t kPieceBytes = 64 << 10;
  const struct Copy {
    char* to;
    const char* from;
    int64_t bytes;
    bool is_uncached;
  } whole{static_cast<char*>(to), static_cast<const char*>(from), bytes, is_uncached};
  const KernelFunction copy_pieces = [](const void* context, Operands /*operands*/, Work& work) {
    const Copy& copy = *static_cast<const Copy*>(context);
    for (int64_t piece = 0; work.next(piece);) {
      const int64_t start = piece * kPieceBytes;
      const int64_t length = min(kPieceBytes, copy.bytes - start);
      if (copy.is_uncached) {
        copy_past_the_cache(copy.to + start, copy.from + start, length);
      } else {
        __builtin_memcpy(copy.to + start, copy.from + start, length);
      }
    }
  };
  machine.launch(Call{0, copy_pieces, &whole, {}, ceil_div(bytes, kPieceBytes), bytes / 4});
}

}  // namespace

char* Instance::SharedBlock::resize(void* self, Allocator::Part part, int64_t wanted) {
  auto& block = *static_cast<SharedBlock*>(self);
  const bool is_arena = part == Allocator::Part::arena;
  if (wanted > block.bytes - (is_arena ? block.scratch_bytes : block.arena_bytes)) return nullptr;
  (is_arena ? block.arena_bytes : block.scratch_bytes) = wanted;
  return is_arena ? block.start : block.start + (block.bytes - wanted);
}

Instance::Instance(Model& model, Span memory, Allocator allocator, Launcher launcher)
    : model_(model),
      signature_(model.signature()),
      memory_(memory),
      owner_(launcher.owner),
      block_{reinterpret_cast<char*>(this) + least_bytes(signature_) - kAlignment,
             (static_cast<int64_t>(memory.bytes) - least_bytes(signature_)) / kAlignment * kAlignment},
      machine_(model, reinterpret_cast<int64_t*>(this) + kOwnBytes / 8,
               allocator.resize != nullptr ? allocator : Allocator{SharedBlock::resize, &block_}, launcher) {}

Instance* Instance::create_in(Model& model, void* memory, std::size_t bytes, Allocator allocator, Launcher launcher) {
  static_assert(sizeof(Instance) <= kOwnBytes);
  if (memory == nullptr || bytes < static_cast<uint64_t>(least_bytes(model.signature()))) return nullptr;
  char* start = static_cast<char*>(memory) + -reinterpret_cast<uintptr_t>(memory) % kAlignment;
  auto* instance = new (start) Instance(model, {memory, bytes}, allocator, launcher);
  return instance->machine_.has_memory() ? instance : nullptr;
}

int Instance::set_dim(const char* name, int64_t value) {
  bool is_found = false;
  for (int64_t index = 0; index < signature_.symbols.count; ++index) {
    if (!goes_by(signature_.symbols[index], name)) continue;
    if (!machine_.set_symbol(index, value)) return kInvalid;
    is_found = true;
  }
  if (!is_found) {
    new_error() << "the model has no dimension named " << name;
    return kInvalid;
  }
  has_outputs_ = false;
  model_.update_sizes(machine_.sizes);
  return 0;
}

bool Instance::check_axis(const Port& port, int64_t axis, const int64_t* shape) {
  const int64_t slot = port.shape[axis];
  const int64_t symbol = machine_.symbol_at(slot);
  int64_t least = symbol < 0 ? machine_.sizes[slot] : signature_.symbols[symbol].min;
  int64_t most = symbol < 0 ? least : signature_.symbols[symbol].max;
  for (int64_t earlier = 0; earlier < axis; ++earlier) {
    if (port.shape[earlier] == slot) least = most = shape[earlier];
  }
  if (shape[axis] >= least && shape[axis] <= most) return true;
  Message& error = new_error() << "input " << port.name << ": on axis " << axis << ", expected " << least;
  (most == least ? error : error << ".." << most) << ", found " << shape[axis];
  return false;
}

int Instance::set_input_shape(int index, const int64_t* shape, int rank) {
  if (index < 0 || index >= signature_.inputs.count) {
    new_error() << "the model has no input " << index;
    return kInvalid;
  }
  const Port& port = signature_.inputs[index];
  if (rank != port.rank || (shape == nullptr && rank > 0)) {
    new_error() << "input " << port.name << ": expected " << port.rank << " sizes, found "
                << (shape == nullptr ? 0 : rank);
    return kInvalid;
  }
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (!check_axis(port, axis, shape)) return kInvalid;
  }
  for (int64_t axis = 0; axis < rank; ++axis) machine_.sizes[port.shape[axis]] = shape[axis];
  has_outputs_ = false;
  model_.update_sizes(machine_.sizes);
  return 0;
}

int Instance::shape_of(const List<Port>& ports, int index, int64_t* shape) const {
  return index < 0 || index >= ports.count ? -1 : machine_.shape_of(ports[index], shape);
}

int64_t Instance::bytes_of(const List<Port>& ports, int index) const {
  return index < 0 || index >= ports.count ? -1 : machine_.bytes_of(ports[index]);
}

bool Instance::is_usable(const char* role, const Port& port, Span buffer) {
  const char* fault = buffer.data == nullptr && buffer.bytes > 0 ? ": its data is null"
                      : overlap(buffer, memory_)                 ? ": it overlaps the instance's memory"
                      : machine_.data_of(port) == nullptr        ? ": it does not fit the arena"
                                                                 : nullptr;
  if (fault != nullptr) new_error() << role << port.name << fault;
  return fault == nullptr;
}

bool Instance::take_inputs(const Span* inputs) {
  const bool is_uncached = exceed_the_caches(machine_, signature_.inputs);
  for (const Port& port : signature_.inputs) {
    const Span input = *inputs++;
    if (!is_usable("input ", port, input)) return false;
    if (const int64_t bytes = machine_.bytes_of(port); input.bytes != static_cast<uint64_t>(bytes)) {
      new_error() << "input " << port.name << ": expected " << bytes << " bytes, found "
                  << static_cast<int64_t>(input.bytes)
                  << (signature_.symbols.count > 0 ? "; set its dimensions first" : "");
      return false;
    }
    copy_tensor(machine_, machine_.data_of(port), input.data, static_cast<int64_t>(input.bytes), is_uncached);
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
  const bool is_uncached = exceed_the_caches(machine_, ports);
  for (int64_t index = 0; index < ports.count; ++index) {
    copy_tensor(machine_, outputs[index].data, machine_.data_of(ports[index]), machine_.bytes_of(ports[index]),
                is_uncached);
  }
  return true;
}

int Instance::compute(const Span* inputs) {
  has_outputs_ = false;
  if (inputs == nullptr && signature_.inputs.count > 0) {
    new_error() << "the list of inputs is null";
    return kInvalid;
  }
  has_outputs_ = machine_.begin_run() && take_inputs(inputs) && model_.execute(machine_);
  if (has_outputs_) machine_.end_run(model_);
  return has_outputs_ ? 0 : kInvalid;
}

int Instance::read_outputs(const Span* outputs) {
  if (!has_outputs_ || (outputs == nullptr && signature_.outputs.count > 0)) {
    new_error() << (has_outputs_ ? "the list of outputs is null" : "no run at these sizes has left outputs to read");
    return kInvalid;
  }
  return give_outputs(outputs) ? 0 : kInvalid;
}

int Instance::run(const Span* inputs, const Span* outputs) {
  return compute(inputs) != 0 ? kInvalid : read_outputs(outputs);
}

}  // namespace ingot::cpu
