// The demo model with no heap, threads or files. Its arrays are filled and read by a debugger, or by a test.
#include "fashion.h"

static char memory[FASHION_MEMORY_BYTES];
float image[FASHION_INPUT_0_BYTES / sizeof(float)];
float logits[FASHION_OUTPUT_0_BYTES / sizeof(float)];

int main(void) {
  const fashion_buffer input = {image, sizeof image};
  const fashion_buffer output = {logits, sizeof logits};
  return fashion_run(fashion_create_in(memory, sizeof memory), &input, &output);
}
