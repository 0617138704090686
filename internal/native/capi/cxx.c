#include "cxx.h"

#include <stdio.h>
#include <string.h>

// The containers of libstdc++. The mangled names spell that library out, so with another they are not found.
typedef struct {
  char *data;
  size_t size;
  char local[16];
} cxx_string;

typedef struct {
  cxx_string *begin, *end, *capacity;
} cxx_strings;

typedef struct cxx_node {
  struct cxx_node *next;
  cxx_string key, value;
} cxx_node;

typedef struct {
  void **buckets;
  size_t bucket_count;
  cxx_node *first;
  size_t size;
  float max_load;
  size_t next_resize;
  void *single_bucket;
} cxx_map;

#define FACTORY "_ZN10tensorflow13DeviceFactory"
#define STRING "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define STRINGS "EPSt6vectorI" STRING "SaIS7_EE"
#define OPERATOR_DELETE "_ZdlPv"

// status_fits checks that a TF_Status starts with the word of an absl::Status, in which a bare code is odd.
static bool status_fits(void) {
  TF_Status *status = TF_NewStatus();
  uintptr_t rep;
  memcpy(&rep, status, sizeof rep);
  TF_DeleteStatus(status);
  return rep <= 1;
}

void *tflow_cxx_symbol(const char *name) { return TFLOW_CXX_ABI && status_fits() ? tflow_symbol(name) : NULL; }

TF_Status *tflow_cxx_adopt(tflow_cxx_status status) {
  TF_Status *adopted = TF_NewStatus();
  memcpy(adopted, &status.rep, sizeof status.rep);
  return adopted;
}

// take moves a string to the end of a list that has room for it.
static void take(tflow_strings *list, cxx_string *s, void (*release)(void *)) {
  if (list->items) list->items[list->count++] = strndup(s->data, s->size);
  if (s->data != s->local) release(s->data);
}

TF_Status *tflow_physical_devices(bool pluggable, tflow_strings *names) {
  tflow_cxx_status (*list)(cxx_strings *) =
      tflow_cxx_symbol(pluggable ? FACTORY "28ListPluggablePhysicalDevices" STRINGS : FACTORY "22ListAllPhysicalDevices" STRINGS);
  void (*release)(void *) = tflow_symbol(OPERATOR_DELETE);
  if (!list || !release) return NULL;
  cxx_strings found = {0};
  TF_Status *status = tflow_cxx_adopt(list(&found));
  names->items = calloc(found.end - found.begin, sizeof(char *));
  for (cxx_string *s = found.begin; s != found.end; s++) take(names, s, release);
  release(found.begin);
  return status;
}

TF_Status *tflow_device_details(int index, tflow_strings *pairs) {
  tflow_cxx_status (*details)(int, cxx_map *) = tflow_cxx_symbol(
      FACTORY "19GetAnyDeviceDetailsEiPSt13unordered_mapI" STRING "S7_St4hashIS7_ESt8equal_toIS7_ESaISt4pairIKS7_S7_EEE");
  void (*release)(void *) = tflow_symbol(OPERATOR_DELETE);
  if (!details || !release) return NULL;
  cxx_map found = {.buckets = &found.single_bucket, .bucket_count = 1, .max_load = 1};
  TF_Status *status = tflow_cxx_adopt(details(index, &found));
  pairs->items = calloc(2 * found.size, sizeof(char *));
  for (cxx_node *node = found.first, *next; node; node = next) {
    next = node->next;
    take(pairs, &node->key, release);
    take(pairs, &node->value, release);
    release(node);
  }
  if (found.buckets != &found.single_bucket) release(found.buckets);
  return status;
}

bool *tflow_intra_op_sharing_flag(void) {
  // TF_OVERRIDE_GLOBAL_THREADPOOL clears this same flag, but is read only once, for the first device.
  return tflow_symbol("_ZN10tensorflow11LocalDevice22use_global_threadpool_E");
}

void tflow_share_intra_op_pool(bool share) {
  bool *flag = tflow_intra_op_sharing_flag();
  if (flag) __atomic_store_n(flag, share, __ATOMIC_SEQ_CST);
}

int tflow_onednn_enabled(void) {
  bool (*enabled)(void) = tflow_symbol("_ZN10tensorflow12IsMKLEnabledEv");
  return enabled ? enabled() : -1;
}

void tflow_set_absl_log_level(int severity) {
  // Abseil's namespace holds the date of its release.
  static const char *const releases[] = {"20260107", "20250814", "20250512", "20250127", "20240722", "20240116", "20230802"};
  for (size_t i = 0; i < sizeof releases / sizeof *releases; i++) {
    char name[96];
    snprintf(name, sizeof name, "_ZN4absl12lts_%s14SetMinLogLevelENS0_18LogSeverityAtLeastE", releases[i]);
    void (*set)(int) = tflow_symbol(name);
    if (set) set(severity);
  }
}
