#include "backends/cpu/runtime/machine.h"

namespace ingot::cpu {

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

Machine::Machine(Model& model, char* arena_memory, int64_t* size_memory, char* scratch, Launcher launcher)
    : arena(arena_memory), sizes(size_memory), signature_(model.signature()), scratch_(scratch), launcher_(launcher) {
  for (int64_t slot = 0; slot < signature_.size_count; ++slot) sizes[slot] = 0;
  for (const Symbol& symbol : signature_.symbols) sizes[symbol.slot] = symbol.min;
  model.update_sizes(sizes);
}

bool Machine::launch(const Call& call) {
  if (call.items <= 0) return true;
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

bool Machine::is_input_size(int64_t slot) const {
  for (const Port& port : signature_.inputs) {
    for (int64_t axis = 0; axis < port.rank; ++axis) {
      if (port.shape[axis] == slot) return true;
    }
  }
  return false;
}

bool Machine::fail_guard(const char* message) {
  new_error() << message;
  bool any = false;
  for (const Symbol& symbol : signature_.symbols) {
    if (!is_input_size(symbol.slot)) continue;
    error_ << (any ? ", " : " (") << symbol.name << " is " << sizes[symbol.slot];
    any = true;
  }
  error_ << (any ? ")" : "");
  return false;
}

int64_t Machine::bytes_of(const Port& port) const {
  int64_t bytes = size_of(port.dtype);
  for (int64_t axis = 0; axis < port.rank; ++axis) {
    if (sizes[port.shape[axis]] < 0 || __builtin_mul_overflow(bytes, sizes[port.shape[axis]], &bytes)) return -1;
  }
  return bytes <= port.capacity ? bytes : -1;
}

}  // namespace ingot::cpu
