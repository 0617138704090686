#include "plugin.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

// The heads of the StreamExecutor interface's structs, which only ever grow at the end.
typedef struct {
  size_t size;
  void *extension;
  const char *name, *type;
  unsigned char unified_memory, bfc_allocator, forces_growth;
  void *room[32];
} platform_head;

enum { required_functions = 9 };

typedef struct {
  size_t size;
  void *extension, *required[required_functions], *room[32];
} platform_functions;

typedef struct {
  size_t size;
  void *extension;
  int32_t major, minor, patch;
  platform_head *platform;
  platform_functions *functions;
  void (*destroy_platform)(platform_head *);
  void (*destroy_functions)(platform_functions *);
} registration;

enum { invalid_argument = 3, unimplemented = 12 };

void tflow_inspect_plugin(const char *path, char **platform, char **type, bool *forces_growth, TF_Status *status) {
  // Never closed: the library's constructors may have registered things with TensorFlow.
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    TF_SetStatus(status, invalid_argument, dlerror());
    return;
  }
  void (*init)(registration *, TF_Status *) = dlsym(library, "SE_InitPlugin");
  if (!init) {
    if (dlsym(library, "TFNPD_InitPlugin")) {
      TF_SetStatus(status, unimplemented, "it is a PJRT plugin, and only StreamExecutor plugins are supported");
    } else {
      TF_SetStatus(status, invalid_argument, "not a device plugin: it has no SE_InitPlugin");
    }
    return;
  }
  platform_head head = {.size = offsetof(platform_head, forces_growth) + 1};
  platform_functions functions = {.size = offsetof(platform_functions, room)};
  registration params = {.size = sizeof params, .patch = 1, .platform = &head, .functions = &functions};
  init(&params, status);
  if (TF_GetCode(status) != TF_OK) return;
  int complete = head.size && head.name && head.type && functions.size && params.destroy_platform && params.destroy_functions;
  for (int i = 0; i < required_functions; i++) complete = complete && functions.required[i];
  if (!complete) {
    TF_SetStatus(status, invalid_argument, "its SE_InitPlugin leaves a required field empty");
    return;
  }
  *platform = strdup(head.name);
  *type = strdup(head.type);
  *forces_growth = head.forces_growth;
  params.destroy_functions(&functions);
  params.destroy_platform(&head);
}
