// Runs two models from two threads each, and writes each thread's last output to standard output.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "encoder.h"
#include "fashion.h"

enum { kRuns = 20 };

static char image[FASHION_INPUT_0_BYTES];
static char ids[ENCODER_INPUT_0_BYTES];
static char mask[ENCODER_INPUT_1_BYTES];

static void* run_fashion(void* result) {
  fashion_instance* model = fashion_create(2);
  const fashion_buffer input = {image, sizeof image};
  const fashion_buffer output = {result, FASHION_OUTPUT_0_BYTES};
  for (int i = 0; i < kRuns; ++i) {
    if (fashion_run(model, &input, &output) != 0) abort();
  }
  fashion_destroy(model);
  return NULL;
}

static void* run_encoder(void* result) {
  void* memory = malloc(ENCODER_MEMORY_BYTES);
  encoder_instance* model = encoder_create_in(memory, ENCODER_MEMORY_BYTES);
  const encoder_buffer inputs[] = {{ids, sizeof ids}, {mask, sizeof mask}};
  const encoder_buffer output = {result, ENCODER_OUTPUT_0_BYTES};
  for (int i = 0; i < kRuns; ++i) {
    if (encoder_run(model, inputs, &output) != 0) abort();
  }
  free(memory);
  return NULL;
}

int main(void) {
  static char logits[2][FASHION_OUTPUT_0_BYTES];
  static char states[2][ENCODER_OUTPUT_0_BYTES];
  if (fread(image, sizeof image, 1, stdin) + fread(ids, sizeof ids, 1, stdin) + fread(mask, sizeof mask, 1, stdin) != 3)
    return 2;
  pthread_t threads[4];
  for (int i = 0; i < 2; ++i) {
    pthread_create(&threads[i], NULL, run_fashion, logits[i]);
    pthread_create(&threads[2 + i], NULL, run_encoder, states[i]);
  }
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
  fwrite(logits, sizeof logits, 1, stdout);
  fwrite(states, sizeof states, 1, stdout);
  return 0;
}
