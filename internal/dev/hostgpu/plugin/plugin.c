// A PluggableDevice of type GPU whose memory is the host's. Every stream runs its work at once.
// hostgpu.Build defines DEVICES, MEMORY_BYTES, PLATFORM and LOG_VARIABLE.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tensorflow/c/experimental/stream_executor/stream_executor.h"
#include "tensorflow/c/tf_tensor.h"

// The functions of TensorFlow that the plugin calls. They are looked up, so
// that one build loads into any runtime, however that was opened.
#define RUNTIME(FN)                                                                         \
  FN(TF_Status *, NewStatus, void)                                                          \
  FN(void, DeleteStatus, TF_Status *)                                                       \
  FN(TF_Code, GetCode, const TF_Status *)                                                   \
  FN(TF_DataType, TensorType, const TF_Tensor *)                                            \
  FN(int, NumDims, const TF_Tensor *)                                                       \
  FN(int64_t, Dim, const TF_Tensor *, int)                                                  \
  FN(size_t, TensorByteSize, const TF_Tensor *)                                             \
  FN(void *, TensorData, const TF_Tensor *)                                                 \
  FN(void, DeleteTensor, TF_Tensor *)                                                       \
  FN(void, GetInput, void *, int, TF_Tensor **, TF_Status *)                                \
  FN(TF_Tensor *, AllocateOutput, void *, int, TF_DataType, const int64_t *, int, size_t,   \
     TF_Status *)                                                                           \
  FN(void, OpKernelContext_Failure, void *, TF_Status *)                                    \
  FN(void *, NewKernelBuilder, const char *, const char *, void *, void (*)(void *, void *), \
     void *)                                                                                \
  FN(void, KernelBuilder_TypeConstraint, void *, const char *, TF_DataType, TF_Status *)    \
  FN(void, RegisterKernelBuilder, const char *, void *, TF_Status *)

static struct {
#define FIELD(result, name, ...) result (*name)(__VA_ARGS__);
  RUNTIME(FIELD)
} tf;

static void *find_symbol(const char *name) {
  static const char *const libraries[] = {
      "libtensorflow.so.2",    "libtensorflow_cc.so.2",    "libtensorflow_framework.so.2",
      "libtensorflow.2.dylib", "libtensorflow_cc.2.dylib", "libtensorflow_framework.2.dylib",
  };
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
    void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = library ? dlsym(library, name) : NULL;
    if (symbol) return symbol;
  }
  return dlsym(RTLD_DEFAULT, name);
}

static bool runtime_found;

static void find_runtime(void) {
  runtime_found = true;
#define FIND(result, name, ...)                                   \
  if (!(tf.name = find_symbol("TF_" #name))) {                    \
    fputs(PLATFORM ": the runtime lacks TF_" #name "\n", stderr); \
    runtime_found = false;                                        \
  }
  RUNTIME(FIND)
}

// record appends a line to the log in one write, so that threads never mix theirs.
static void record(const char *kind, int ordinal, uint64_t bytes) {
  const char *path = getenv(LOG_VARIABLE);
  if (!path || !*path) return;
  char line[96];
  int length = snprintf(line, sizeof line, "%s %d %" PRIu64 "\n", kind, ordinal, bytes);
  int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 || write(file, line, length) != length) perror(PLATFORM ": " LOG_VARIABLE);
  if (file >= 0) close(file);
}

// Memory.

typedef const SP_Device *Device;
typedef SP_DeviceMemoryBase Memory;

static _Atomic uint64_t used[DEVICES];

static void allocate(Device device, uint64_t size, int64_t space, Memory *memory) {
  *memory = (Memory){SP_DEVICE_MEMORY_BASE_STRUCT_SIZE};
  void *pages = MAP_FAILED;
  // Pages cost nothing until they are written, so a test may reserve a whole device.
  if (atomic_fetch_add(&used[device->ordinal], size) + size <= MEMORY_BYTES) {
    pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  }
  if (pages == MAP_FAILED) {
    atomic_fetch_sub(&used[device->ordinal], size);
    record("refuse", device->ordinal, size);
    return;
  }
  memory->opaque = pages;
  memory->size = size;
  record("allocate", device->ordinal, size);
}

static void deallocate(Device device, Memory *memory) {
  if (!memory->opaque) return;
  munmap(memory->opaque, memory->size);
  atomic_fetch_sub(&used[device->ordinal], memory->size);
  record("free", device->ordinal, memory->size);
}

static void *allocate_host(Device device, uint64_t size) {
  void *memory;
  return posix_memalign(&memory, 256, size) == 0 ? memory : NULL;
}

static void deallocate_host(Device device, void *memory) { free(memory); }

static TF_Bool no_statistics(Device device, SP_AllocatorStats *stats) { return false; }

static TF_Bool memory_usage(Device device, int64_t *available, int64_t *total) {
  *total = MEMORY_BYTES;
  *available = MEMORY_BYTES - used[device->ordinal];
  return true;
}

static void to_host_now(Device device, void *to, const Memory *from, uint64_t size, TF_Status *status) {
  memcpy(to, from->opaque, size);
}

static void from_host_now(Device device, Memory *to, const void *from, uint64_t size, TF_Status *status) {
  memcpy(to->opaque, from, size);
}

static void between_now(Device device, Memory *to, const Memory *from, uint64_t size, TF_Status *status) {
  memmove(to->opaque, from->opaque, size);
}

static void to_host(Device device, SP_Stream stream, void *to, const Memory *from, uint64_t size, TF_Status *status) {
  to_host_now(device, to, from, size, status);
}

static void from_host(Device device, SP_Stream stream, Memory *to, const void *from, uint64_t size, TF_Status *status) {
  from_host_now(device, to, from, size, status);
}

static void between(Device device, SP_Stream stream, Memory *to, const Memory *from, uint64_t size, TF_Status *status) {
  between_now(device, to, from, size, status);
}

static void fill8(Device device, SP_Stream stream, Memory *to, uint8_t pattern, uint64_t size, TF_Status *status) {
  memset(to->opaque, pattern, size);
}

static void fill32(Device device, SP_Stream stream, Memory *to, uint32_t pattern, uint64_t size, TF_Status *status) {
  for (uint64_t i = 0; i < size / sizeof pattern; i++) ((uint32_t *)to->opaque)[i] = pattern;
}

static void zero(Device device, SP_Stream stream, Memory *to, uint64_t size, TF_Status *status) {
  fill8(device, stream, to, 0, size, status);
}

// Streams and events. Work is over by the time that it is queued, so nothing ever waits.

static void create_stream(Device device, SP_Stream *stream, TF_Status *status) { *stream = malloc(1); }
static void destroy_stream(Device device, SP_Stream stream) { free(stream); }
static void order_streams(Device device, SP_Stream later, SP_Stream earlier, TF_Status *status) {}
static void stream_is_idle(Device device, SP_Stream stream, TF_Status *status) {}
static void device_is_idle(Device device, TF_Status *status) {}
static void create_event(Device device, SP_Event *event, TF_Status *status) { *event = malloc(1); }
static void destroy_event(Device device, SP_Event event) { free(event); }
static SE_EventStatus event_status(Device device, SP_Event event) { return SE_EVENT_COMPLETE; }
static void pass_event(Device device, SP_Stream stream, SP_Event event, TF_Status *status) {}
static void await_event(Device device, SP_Event event, TF_Status *status) {}

static TF_Bool call_host(Device device, SP_Stream stream, SE_StatusCallbackFn callback, void *argument) {
  TF_Status *status = tf.NewStatus();
  callback(argument, status);
  tf.DeleteStatus(status);
  return true;
}

// The platform. TensorFlow aborts if a callback that it requires is missing.

typedef const SP_Platform *Platform;

static void count_devices(Platform platform, int *count, TF_Status *status) { *count = runtime_found ? DEVICES : 0; }

static void create_device(Platform platform, SE_CreateDeviceParams *params, TF_Status *status) {
  *params->device = (SP_Device){SP_DEVICE_STRUCT_SIZE, .ordinal = params->ordinal, .hardware_name = "Host memory"};
  record("create", params->ordinal, 0);
}

static void create_device_fns(Platform platform, SE_CreateDeviceFnsParams *params, TF_Status *status) {
  *params->device_fns = (SP_DeviceFns){SP_DEVICE_FNS_STRUCT_SIZE};
}

static void create_executor(Platform platform, SE_CreateStreamExecutorParams *params, TF_Status *status) {
  *params->stream_executor = (SP_StreamExecutor){
      SP_STREAMEXECUTOR_STRUCT_SIZE,
      .allocate = allocate,
      .deallocate = deallocate,
      .host_memory_allocate = allocate_host,
      .host_memory_deallocate = deallocate_host,
      .get_allocator_stats = no_statistics,
      .device_memory_usage = memory_usage,
      .create_stream = create_stream,
      .destroy_stream = destroy_stream,
      .create_stream_dependency = order_streams,
      .get_stream_status = stream_is_idle,
      .create_event = create_event,
      .destroy_event = destroy_event,
      .get_event_status = event_status,
      .record_event = pass_event,
      .wait_for_event = pass_event,
      .memcpy_dtoh = to_host,
      .memcpy_htod = from_host,
      .memcpy_dtod = between,
      .sync_memcpy_dtoh = to_host_now,
      .sync_memcpy_htod = from_host_now,
      .sync_memcpy_dtod = between_now,
      .block_host_for_event = await_event,
      .block_host_until_done = stream_is_idle,
      .synchronize_all_activity = device_is_idle,
      .mem_zero = zero,
      .memset = fill8,
      .memset32 = fill32,
      .host_callback = call_host,
  };
}

static uint64_t no_time(SP_Timer timer) { return 0; }

static void create_timer_fns(Platform platform, SP_TimerFns *timer, TF_Status *status) {
  *timer = (SP_TimerFns){SP_TIMER_FNS_STRUCT_SIZE, .nanoseconds = no_time};
}

static void destroy_device(Platform platform, SP_Device *device) {}
static void destroy_device_fns(Platform platform, SP_DeviceFns *fns) {}
static void destroy_executor(Platform platform, SP_StreamExecutor *executor) {}
static void destroy_timer_fns(Platform platform, SP_TimerFns *fns) {}
static void destroy_platform(SP_Platform *platform) {}
static void destroy_platform_fns(SP_PlatformFns *fns) {}

void SE_InitPlugin(SE_PlatformRegistrationParams *params, TF_Status *status) {
  find_runtime();
  *params->platform = (SP_Platform){SP_PLATFORM_STRUCT_SIZE, .name = PLATFORM, .type = "GPU", .use_bfc_allocator = true};
  *params->platform_fns = (SP_PlatformFns){
      SP_PLATFORM_FNS_STRUCT_SIZE,
      .get_device_count = count_devices,
      .create_device = create_device,
      .destroy_device = destroy_device,
      .create_device_fns = create_device_fns,
      .destroy_device_fns = destroy_device_fns,
      .create_stream_executor = create_executor,
      .destroy_stream_executor = destroy_executor,
      .create_timer_fns = create_timer_fns,
      .destroy_timer_fns = destroy_timer_fns,
  };
  params->destroy_platform = destroy_platform;
  params->destroy_platform_fns = destroy_platform_fns;
}

// One kernel, so that placement has something to place.

static void negate_into_output(void *context, const TF_Tensor *input, TF_Status *status) {
  int rank = tf.NumDims(input);
  int64_t dims[rank + 1];
  for (int i = 0; i < rank; i++) dims[i] = tf.Dim(input, i);
  TF_DataType type = tf.TensorType(input);
  size_t bytes = tf.TensorByteSize(input);
  TF_Tensor *output = tf.AllocateOutput(context, 0, type, dims, rank, bytes, status);
  if (!output) return;
  const uint32_t *from = tf.TensorData(input), float_sign = UINT32_C(1) << 31;
  uint32_t *to = tf.TensorData(output);
  for (size_t i = 0; i < bytes / sizeof *to; i++) to[i] = type == TF_FLOAT ? from[i] ^ float_sign : -from[i];
  tf.DeleteTensor(output);
}

static void negate(void *kernel, void *context) {
  TF_Status *status = tf.NewStatus();
  TF_Tensor *input = NULL;
  tf.GetInput(context, 0, &input, status);
  if (input) {
    negate_into_output(context, input, status);
    tf.DeleteTensor(input);
  }
  if (tf.GetCode(status) != TF_OK) tf.OpKernelContext_Failure(context, status);
  tf.DeleteStatus(status);
}

void TF_InitKernel(void) {
  find_runtime();
  if (!runtime_found) return;
  // Unlike TensorFlow's own int32 kernels, this one wants its input in the device's memory.
  static const TF_DataType types[] = {TF_FLOAT, TF_INT32};
  TF_Status *status = tf.NewStatus();
  for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
    void *builder = tf.NewKernelBuilder("Neg", "GPU", NULL, negate, NULL);
    tf.KernelBuilder_TypeConstraint(builder, "T", types[i], status);
    tf.RegisterKernelBuilder("HostGPUNeg", builder, status);
  }
  tf.DeleteStatus(status);
}
