// For each image, writes the number of boxes and then the boxes. The model does its own NMS.
#include "board.h"
#include "model.h"

static char memory[MODEL_MEMORY_BYTES];
static char image[MODEL_INPUT_0_BYTES];
static float boxes[MODEL_OUTPUT_0_BYTES / sizeof(float)];

int main(void) {
  model_instance* model = model_create_in(memory, sizeof memory);
  if (model == NULL) return board_fail(model_error(NULL));
  const model_buffer input = {image, sizeof image};
  const model_buffer output = {boxes, sizeof boxes};
  while (board_read(image, sizeof image)) {
    if (model_run(model, &input, &output) != 0) return board_fail(model_error(model));
    int64_t shape[MODEL_MAX_RANK];
    model_output_shape(model, 0, shape);
    const float count = (float)shape[0];
    board_write(&count, sizeof count);
    board_write(boxes, (size_t)model_output_bytes(model, 0));
  }
  return 0;
}
