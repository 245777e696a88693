// Stands in for the NPU's driver. It runs the TOSA graph itself, which Ingot has compiled for the CPU, bit for bit.
// On a board, model_npu() hands Vela's output for that graph to the driver.
#include "graph.h"
#include "model.h"

_Static_assert(MODEL_GRAPH_COUNT == 1, "each graph needs a stand-in of its own");

int model_npu(int graph, const model_buffer* inputs, const model_buffer* outputs) {
  static char memory[GRAPH_MEMORY_BYTES];
  graph_buffer given[GRAPH_INPUT_COUNT];
  graph_buffer wanted[GRAPH_OUTPUT_COUNT];
  for (int i = 0; i < GRAPH_INPUT_COUNT; ++i) given[i] = (graph_buffer){inputs[i].data, inputs[i].bytes};
  for (int i = 0; i < GRAPH_OUTPUT_COUNT; ++i) wanted[i] = (graph_buffer){outputs[i].data, outputs[i].bytes};
  graph_instance* instance = graph == 0 ? graph_create_in(memory, sizeof memory) : NULL;
  return instance != NULL ? graph_run(instance, given, wanted) : -1;
}
