#include "cuda_driver.h"

#include <dlfcn.h>
#include <string.h>

char *tflow_cuda_driver_open(tflow_cuda_driver *driver) {
  // Never closed: a started driver has threads of its own.
  driver->library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!driver->library) return strdup(dlerror());
  int (*version)(int *) = dlsym(driver->library, "cuDriverGetVersion");
  int (*init)(unsigned) = dlsym(driver->library, "cuInit");
  int (*count)(int *) = dlsym(driver->library, "cuDeviceGetCount");
  int (*error_name)(int, const char **) = dlsym(driver->library, "cuGetErrorName");
  if (!version || !init || !count) return strdup("libcuda.so.1 lacks the CUDA driver's functions");

  version(&driver->version);
  driver->result = init(0);
  if (!driver->result) driver->result = count(&driver->devices);
  if (error_name) error_name(driver->result, &driver->result_name);
  return NULL;
}

int tflow_cuda_device_name(const tflow_cuda_driver *driver, int ordinal, char *name, int size) {
  int (*get)(int *, int) = dlsym(driver->library, "cuDeviceGet");
  int (*get_name)(char *, int, int) = dlsym(driver->library, "cuDeviceGetName");
  int device;
  return get && get_name && get(&device, ordinal) == 0 && get_name(name, size, device) == 0;
}
