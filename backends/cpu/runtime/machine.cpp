#include "backends/cpu/runtime/machine.h"

#include "backends/cpu/kernels/fields.h"
#include "core/base/dimensions.h"

namespace ingot::cpu {

namespace {

bool is_restart(const Symbol& symbol) {
  return symbol.max == 1 && __builtin_strcmp(symbol.name, kRestartDimension) == 0;
}

}  // namespace

Message& Message::operator<<(const char* text) {
  while (*text != '\0' && length_ + 1 < sizeof text_) text_[length_++] = *text++;
  return *this;
}

Message& Message::operator<<(int64_t number) {
  char digits[24] = {};
  char* first = digits + sizeof digits - 1;
  uint64_t rest = number < 0 ? -static_cast<uint64_t>(number) : number;
  do {
    *--first = static_cast<char>('0' + rest % 10);
  } while ((rest /= 10) != 0);
  return *this << (number < 0 ? "-" : "") << first;
}

Machine::Machine(Model& model, int64_t* words, Allocator allocator, Launcher launcher)
    : sizes(words),
      arena(model.signature(), reinterpret_cast<Arena::Placement*>(words + model.signature().size_count), allocator),
      signature_(model.signature()),
      allocator_(allocator),
      launcher_(launcher) {
  resize_scratch(signature_.scratch_bytes);
  for (int64_t slot = 0; slot < signature_.size_count; ++slot) sizes[slot] = 0;
  for (const Symbol& symbol : signature_.symbols) {
    int64_t axis = 0;
    const Port* input = symbol.max >= kNoBound ? input_with(symbol.slot, axis) : nullptr;
    const bool is_batch = input != nullptr && axis == 0 && input->rank > 1;
    sizes[symbol.slot] = is_batch || is_restart(symbol) ? max(symbol.min, 1) : symbol.min;
  }
  model.update_sizes(sizes);
}

bool Machine::has_memory() const {
  return !signature_.has_fixed_arena() || (arena.data() != nullptr && scratch_ != nullptr);
}

bool Machine::resize_scratch(int64_t bytes) {
  bytes = round_up(bytes, kScratchAlignment);
  char* const memory = allocator_.resize(allocator_.owner, Allocator::Part::scratch, bytes);
  if (memory == nullptr) return false;
  scratch_ = memory;
  scratch_bytes_ = bytes;
  return true;
}

bool Machine::begin_run() {
  if (signature_.has_fixed_arena()) return true;
  uint64_t hash = 1;
  for (const Port& port : signature_.inputs) {
    for (int64_t axis = 0; axis < port.rank; ++axis) hash = (hash + sizes[port.shape[axis]]) * 0x9E3779B97F4A7C15U;
  }
  if (hash != laid_out_for_ || hash == 0) {
    laid_out_for_ = hash;
    arena.clear();
    resize_scratch(0);
  }
  for (const Port& port : signature_.inputs) arena.want(port.buffer, bytes_of(port));
  furthest_ = -1;
  return settle(-1);
}

void Machine::end_run(Model& model) {
  for (const Symbol& symbol : signature_.symbols) {
    if (sizes[symbol.slot] != 1 || !is_restart(symbol)) continue;
    sizes[symbol.slot] = 0;
    model.update_sizes(sizes);
  }
}

bool Machine::settle(int64_t instruction) {
  furthest_ = max(furthest_, instruction);
  return arena.settle(instruction) || fail_for_memory(arena.bytes());
}

bool Machine::fail_for_memory(int64_t bytes) {
  constexpr int64_t kMegabyte = 1'000'000;
  laid_out_for_ = 0;
  new_error() << "not enough memory: these sizes need at least ";
  bytes < 10 * kMegabyte ? error_ << bytes << " bytes" : error_ << bytes / kMegabyte << " MB";
  list_input_sizes();
  return false;
}

bool Machine::launch(Call call) {
  if (call.items <= 0) return true;
  if (call.scratch_bytes > scratch_bytes_ && !resize_scratch(call.scratch_bytes))
    return fail_for_memory(arena.bytes() + call.scratch_bytes);
  call.scratch = scratch_;
  call.scratch_bytes = scratch_bytes_;
  Work work{0, call.items, scratch_};
  if (launcher_.run != nullptr) {
    work.bad_index = !launcher_.run(launcher_.owner, call);
  } else {
    call.function(call.context, call.operands, work);
  }
  if (work.bad_index) new_error() << "node " << signature_.labels[call.instruction] << ": an index is out of range";
  return !work.bad_index;
}

bool Machine::set_symbol(int64_t index, int64_t value) {
  const Symbol& symbol = signature_.symbols[index];
  if (value >= symbol.min && value <= symbol.max) {
    sizes[symbol.slot] = value;
    return true;
  }
  new_error() << "the size " << symbol.name << " came out as " << value << ", outside its bounds " << symbol.min << ".."
              << symbol.max;
  if (value > symbol.max) error_ << "; raise them with --dim " << symbol.name << "=MIN..MAX";
  return false;
}

const Port* Machine::input_with(int64_t slot, int64_t& axis) const {
  for (const Port& port : signature_.inputs) {
    for (axis = 0; axis < port.rank; ++axis) {
      if (port.shape[axis] == slot) return &port;
    }
  }
  return nullptr;
}

int64_t Machine::symbol_at(int64_t slot) const {
  for (int64_t index = 0; index < signature_.symbols.count; ++index) {
    if (signature_.symbols[index].slot == slot) return index;
  }
  return -1;
}

void Machine::list_input_sizes() {
  bool any = false;
  for (const Symbol& symbol : signature_.symbols) {
    int64_t axis = 0;
    const Port* input = input_with(symbol.slot, axis);
    // A model may have hundreds of aliases.
    const bool is_idle_alias =
        __builtin_strchr(symbol.name, kAliasMark) != nullptr && __builtin_strstr(error(), symbol.name) == nullptr;
    if (input == nullptr || is_idle_alias) continue;
    error_ << (any ? "; " : " (") << symbol.name << " is " << sizes[symbol.slot] << ", on axis " << axis << " of input "
           << input->name;
    any = true;
  }
  error_ << (any ? ")" : "");
}

bool Machine::fail_guard(const char* message) {
  new_error() << message;
  list_input_sizes();
  return false;
}

int Machine::shape_of(const Port& port, int64_t* shape) const {
  int rank = 0;
  for (int64_t axis = 0; axis < port.rank; ++axis) {
    if (const int64_t size = sizes[port.shape[axis]]; size != kAbsentAxis) shape[rank++] = size;
  }
  return rank;
}

int64_t Machine::bytes_of(const Port& port) const {
  int64_t bytes = size_of(port.dtype);
  for (int64_t axis = 0; axis < port.rank; ++axis) {
    const int64_t size = sizes[port.shape[axis]];
    if (size != kAbsentAxis && (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))) return -1;
  }
  return bytes;
}

char* Machine::data_of(const Port& port) const {
  const Arena::Placement place =
      signature_.has_fixed_arena() ? Arena::Placement{port.offset, port.capacity, 0, 0} : arena.placement(port.buffer);
  const int64_t bytes = bytes_of(port);
  return bytes >= 0 && bytes <= place.room ? arena.data() + place.offset : nullptr;
}

}  // namespace ingot::cpu
