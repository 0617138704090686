// A stand-in for NVIDIA's libcuda.so.1, which answers from the environment.
#include <stdio.h>
#include <stdlib.h>

static int setting(const char *name) { return atoi(getenv(name)); }

int cuInit(unsigned flags) { return setting("DRIVER_RESULT"); }

int cuDriverGetVersion(int *version) {
  *version = setting("DRIVER_VERSION");
  return 0;
}

int cuDeviceGetCount(int *count) {
  *count = setting("DRIVER_DEVICES");
  return 0;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
  snprintf(name, size, "Card %d", device);
  return 0;
}

int cuGetErrorName(int result, const char **name) {
  *name = result == 999 ? "CUDA_ERROR_UNKNOWN" : NULL;
  return !*name;
}
