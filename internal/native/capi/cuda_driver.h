// Asks NVIDIA's driver about itself, with no TensorFlow library.
#ifndef TFLOW_CUDA_DRIVER_H
#define TFLOW_CUDA_DRIVER_H

#include <stdlib.h>

typedef struct {
  void *library;
  int version, result, devices;
  const char *result_name;
} tflow_cuda_driver;

// tflow_cuda_driver_open starts the driver and fills a zeroed struct. It returns NULL, or a message for the caller to free.
char *tflow_cuda_driver_open(tflow_cuda_driver *driver);

// tflow_cuda_device_name writes a device's name, and returns 0 if the driver will not say.
int tflow_cuda_device_name(const tflow_cuda_driver *driver, int ordinal, char *name, int size);

#endif
