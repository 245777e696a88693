// Runs a model once on a Cortex-M4, and writes its output, the instructions that the run took, and its use of the
// stack.
#include <stdint.h>

#include "board.h"
#include "model.h"

static char memory[MODEL_MEMORY_BYTES];
static char input[MODEL_INPUT_0_BYTES];
static char output[MODEL_OUTPUT_0_BYTES];

extern uint32_t stack_top[];
enum { kWatchedWords = 16384, kUnused = 0x5A5A5A5A };
// With `-icount shift=0` an instruction takes a nanosecond, and the timer runs at 25 MHz.
enum { kInstructionsPerTick = 40, kLongestCount = 0xFFFFFF };

int main(void) {
  volatile uint32_t* const timer = (uint32_t*)0xE000E010;
  volatile uint32_t* const stack = stack_top - kWatchedWords;
  for (int i = 0; i < kWatchedWords - 64; ++i) stack[i] = kUnused;
  model_instance* model = model_create_in(memory, sizeof memory);
  if (model == NULL || !board_read(input, sizeof input)) return board_fail("cannot start");

  timer[1] = kLongestCount;
  timer[2] = 0;
  timer[0] = 5;
  const int status = model_run(model, &(model_buffer){input, sizeof input}, &(model_buffer){output, sizeof output});
  const uint32_t instructions = (kLongestCount - timer[2]) * kInstructionsPerTick;
  if (status != 0) return board_fail(model_error(model));

  int unused = 0;
  while (stack[unused] == kUnused) ++unused;
  board_write((uint32_t[]){instructions, 4 * (kWatchedWords - unused)}, 8);
  board_write(output, sizeof output);
  return 0;
}
