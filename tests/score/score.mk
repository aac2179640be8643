# `make score`: how often the verdicts are right on a labelled corpus. See doc/score.md.
SCORE_SOURCE := tests/score
SCORE_BUILD := $(BUILD)/score
# Libraries lie where pip would put them, so that their frames are not the user's own.
SCORE_SITE := $(SCORE_BUILD)/site-packages
SCORE_HEADERS := $(wildcard $(SCORE_SOURCE)/*/*.h) $(SCORE_SOURCE)/score.mk include/gputrace.h samples/opencl_setup.h
SCORE_RUNTIME := $(SIM_BUILD)/runtime/libcudart.so.13
SCORE_DRIVERS := $(SCORE_RUNTIME) $(SIM_DRIVER) -lOpenCL
# Every worker is given its number, and most have no use for it.
SCORE_COMPILE_FLAGS = -D_GNU_SOURCE $(WARNINGS) -Wno-unused-parameter -O2 -Iinclude -isystem $(CUDA_INCLUDE) -pthread
SCORE_LINK_FLAGS = -L$(SCORE_SITE) -Wl,--as-needed -lscore -lcublas -lnccl -lafopencl $(SCORE_DRIVERS)
JNA_JAR ?= /usr/share/java/jna.jar

SCORE_LIBRARIES := $(patsubst %,$(SCORE_SITE)/lib%.so,score cublas nccl solver afopencl)
SCORE_NATIVE := $(addprefix $(SCORE_BUILD)/,$(basename $(notdir $(wildcard $(SCORE_SOURCE)/c/*.c $(SCORE_SOURCE)/cpp/*.cpp))))
SCORE_PROGRAMS := $(SCORE_LIBRARIES) $(SCORE_NATIVE) $(SCORE_SITE)/steering.py $(SCORE_SITE)/tensors.py \
    $(SCORE_BUILD)/classes/Score.class $(PROGRAMS_BUILD)/viennacl

$(SCORE_LIBRARIES): | $(SCORE_RUNTIME) $(SIM_DRIVER) $(SIM_BUILD)/libcuda.so
$(SCORE_NATIVE): | $(SCORE_LIBRARIES)
$(SCORE_SITE)/libsolver.so: $(SCORE_SITE)/libcublas.so
# Optimizing Boost's templates takes longer than all of its runs.
$(SCORE_BUILD)/boost_compute: private SCORE_COMPILE_FLAGS += -O0

$(SCORE_SITE)/libscore.so: $(SCORE_SOURCE)/support/score.c $(SCORE_SOURCE)/support/turns.c $(SCORE_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(SCORE_COMPILE_FLAGS) -fPIC -shared -s $(filter %.c,$^) -o $@

$(SCORE_SITE)/lib%.so: $(SCORE_SOURCE)/stand_ins/%.c $(SCORE_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(SCORE_COMPILE_FLAGS) -fPIC -shared -s -Wl,-soname,$(@F) $< -o $@ \
	    -Wl,--as-needed $(filter %.so,$^) $(SCORE_DRIVERS)

$(SCORE_SITE)/%.py: $(SCORE_SOURCE)/support/%.py
	install -D -m 644 $< $@

$(SCORE_SITE)/%.py: $(SCORE_SOURCE)/stand_ins/%.py
	install -D -m 644 $< $@

$(SCORE_BUILD)/%: $(SCORE_SOURCE)/c/%.c $(SCORE_HEADERS)
	$(CC) -std=gnu11 $(SCORE_COMPILE_FLAGS) -g $< -o $@ $(SCORE_LINK_FLAGS)

$(SCORE_BUILD)/%: $(SCORE_SOURCE)/cpp/%.cpp $(SCORE_HEADERS)
	$(CXX) -std=gnu++17 $(SCORE_COMPILE_FLAGS) -g $< -o $@ $(SCORE_LINK_FLAGS)

$(SCORE_BUILD)/classes/Score.class: $(wildcard $(SCORE_SOURCE)/java/*.java samples/java/*.java)
	javac -cp $(JNA_JAR) -d $(@D) $^

.PHONY: score score-programs
score-programs: all $(SCORE_PROGRAMS) $(VENV_READY)

score: score-programs
	BUILD=$(BUILD) $(PYTHON) $(SCORE_SOURCE)/score.py $(SCORE_FLAGS)
