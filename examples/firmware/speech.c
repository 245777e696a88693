// For each frame of a stream, writes how likely it is to be speech.
#include "board.h"
#include "model.h"

static char memory[MODEL_MEMORY_BYTES];
static float frame[MODEL_INPUT_0_BYTES / sizeof(float)];
static float state[MODEL_INPUT_1_BYTES / sizeof(float)];

int main(void) {
  model_instance* model = model_create_in(memory, sizeof memory);
  if (model == NULL) return board_fail(model_error(NULL));
  float probability = 0;
  const model_buffer inputs[] = {{frame, sizeof frame}, {state, sizeof state}};
  const model_buffer outputs[] = {{&probability, sizeof probability}, {state, sizeof state}};
  while (board_read(frame, sizeof frame)) {
    if (model_run(model, inputs, outputs) != 0) return board_fail(model_error(model));
    board_write(&probability, sizeof probability);
  }
  return 0;
}
