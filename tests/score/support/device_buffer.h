// The wrapper that most C++ programs write for themselves.
#ifndef SCORE_DEVICE_BUFFER_H
#define SCORE_DEVICE_BUFFER_H

#include "cuda_program.h"

class DeviceBuffer
{
  public:
    explicit DeviceBuffer(size_t bytes) : bytes(bytes)
    {
        CHECK(cudaMalloc(&address, bytes));
    }
    ~DeviceBuffer()
    {
        TRY(cudaFree(address));
    }
    DeviceBuffer(const DeviceBuffer &) = delete;
    DeviceBuffer &operator=(const DeviceBuffer &) = delete;

    const size_t bytes;

  private:
    void *address = nullptr;
};

#endif
