# Takes a model to a program for a PC and to one for a Cortex-M4. docs/firmware.md explains it.
#   make PROGRAM=speech MODEL=silero_vad.onnx SAMPLES=frames.npy
PROGRAM ?= detector
MODEL ?= $(PROGRAM).onnx
SAMPLES ?= $(PROGRAM).npy
FLAGS ?= --npu ethos-u55
OUT ?= $(PROGRAM)-build
INGOT ?= ingot

HERE := $(dir $(lastword $(MAKEFILE_LIST)))
SOURCES = $(HERE)$(PROGRAM).c $(HERE)stand_in.c $(OUT)/model/model.cpp $(OUT)/graph/graph.cpp
COMMON = -O2 -I$(OUT)/model -I$(OUT)/graph -ffunction-sections -fdata-sections
CORTEX_M4 = -mcpu=cortex-m4 -mthumb -mfloat-abi=hard

# Compiles with the tools that start with $(1) and the flags $(2), and links with $(3).
define program
	mkdir -p $@-objects
	for file in $(filter %.c,$^); do $(1)gcc $(2) $(COMMON) -c $$file -o $@-objects/$$(basename $$file).o || exit; done
	for file in $(filter %.cpp,$^); do $(1)g++ -std=c++20 -fno-exceptions -fno-rtti $(2) $(COMMON) -c $$file -o $@-objects/$$(basename $$file).o || exit; done
	$(1)gcc $(2) $@-objects/*.o $(3) -lm -Wl,--gc-sections -o $@
endef

all: $(OUT)/pc $(OUT)/cortex-m4

$(OUT)/model/model.cpp: $(MODEL) $(SAMPLES)
	$(INGOT) compile $(MODEL) --target tosa-bi --calibrate $(SAMPLES) $(FLAGS) --emit firmware -o $(@D)

$(OUT)/graph/graph.cpp: $(OUT)/model/model.cpp
	$(INGOT) compile $(OUT)/model/model_0.tosa --target native --emit source --cpu generic -o $(@D)

$(OUT)/pc: $(SOURCES) $(HERE)board_pc.c
	$(call program,,,)

$(OUT)/cortex-m4: $(SOURCES) $(HERE)board_cortex_m4.c
	$(call program,arm-none-eabi-,$(CORTEX_M4),-nostartfiles -T $(HERE)cortex_m4.ld)
