// Reads 28 × 28 bytes of grey from standard input, and prints the index of the likeliest class.
#include <stdio.h>

#include "fashion.h"

enum { kPixels = FASHION_INPUT_0_BYTES / sizeof(float), kClasses = FASHION_OUTPUT_0_BYTES / sizeof(float) };

int main(void) {
  unsigned char grey[kPixels];
  if (fread(grey, 1, sizeof grey, stdin) != sizeof grey) {
    fprintf(stderr, "expected %d bytes\n", kPixels);
    return 2;
  }
  float image[kPixels];
  for (int i = 0; i < kPixels; ++i) image[i] = (float)grey[i] / 255;

  float logits[kClasses];
  const fashion_buffer input = {image, sizeof image};
  const fashion_buffer output = {logits, sizeof logits};
  fashion_instance* model = fashion_create(1);
  if (model == NULL || fashion_run(model, &input, &output) != 0) {
    fprintf(stderr, "%s\n", fashion_error(model));
    return 1;
  }
  fashion_destroy(model);

  int best = 0;
  for (int i = 1; i < kClasses; ++i) best = logits[i] > logits[best] ? i : best;
  printf("%d\n", best);
  return 0;
}
