# `make` builds and runs the test, for the DEVBUF_DEVICE that is set: amd, nvidia or cpu.
vendor = $(firstword $(subst :, ,$(DEVBUF_DEVICE)))
libdir = $(shell pkg-config --variable=libdir devbuf)

compile_amd = hipcc
compile_nvidia = nvcc -x cu
compile_cpu = c++ -x c++
compile = $(or $(compile_$(vendor)),$(error set DEVBUF_DEVICE to amd, nvidia or cpu))

.PHONY: run
run: softmax_test-$(vendor)
	./$<

softmax_test-$(vendor): softmax-$(vendor).o softmax_test.o
	$(firstword $(compile)) $^ -o $@ -L$(libdir) -Xlinker -rpath=$(libdir) -ldevbuf -lgtest_main -lgtest

softmax-$(vendor).o: softmax.hip launch.h
	$(compile) -O2 -c $< -o $@

softmax_test.o: softmax_test.cpp
	c++ -std=c++17 -fPIC $(shell pkg-config --cflags devbuf gtest) -c $< -o $@
