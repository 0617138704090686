// The C baseline: TF_SessionRun in a loop on tensors built once, with no copy in or out.
//
// usage: c_loop MODEL PLAN_DIR
//
// PLAN_DIR holds "config", a serialized ConfigProto, and "plan", whose lines are
//   feed OP INDEX FILE DTYPE RANK DIM...
//   fetch OP INDEX FILE
// One first run writes each fetch's bytes to its FILE. Then each line of standard input is a number of calls and
// a number of threads that share them, and is answered with the nanoseconds that they took.
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tensorflow/c/c_api.h"

enum { MAX_IO = 256, MAX_RANK = 8, MAX_NAME = 32, MAX_THREADS = 64 };

static TF_Session *session;
static _Thread_local TF_Status *status;
static TF_Output feeds[MAX_IO], fetches[MAX_IO];
static TF_Tensor *values[MAX_IO];
static _Thread_local TF_Tensor *results[MAX_IO];
static atomic_long calls_left;
static char result_files[MAX_IO][MAX_NAME];
static int nfeeds, nfetches;
static const char *plan_dir;

static void require(int ok, const char *failure) {
  if (ok) return;
  fprintf(stderr, "c_loop: %s\n", failure);
  exit(1);
}

static void check(void) {
  if (TF_GetCode(status) != TF_OK) require(0, TF_Message(status));
}

static int64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

static FILE *open_file(const char *name, const char *mode) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", plan_dir, name);
  FILE *f = fopen(path, mode);
  if (!f) perror(path), exit(1);
  return f;
}

static char *read_file(const char *name, size_t *size) {
  FILE *f = open_file(name, "rb");
  fseek(f, 0, SEEK_END);
  *size = ftell(f);
  rewind(f);
  char *data = calloc(*size + 1, 1);
  require(data && fread(data, 1, *size, f) == *size, "cannot read a file of the plan");
  fclose(f);
  return data;
}

// Strings are stored one after another, each ended by a NUL.
static TF_Tensor *new_tensor(int dtype, const int64_t *dims, int rank, const char *data, size_t size) {
  if (dtype != TF_STRING) {
    TF_Tensor *t = TF_AllocateTensor(dtype, dims, rank, size);
    memcpy(TF_TensorData(t), data, size);
    return t;
  }
  size_t n = 1;
  for (int i = 0; i < rank; i++) n *= dims[i];
  TF_Tensor *t = TF_AllocateTensor(dtype, dims, rank, n * sizeof(TF_TString));
  for (TF_TString *s = TF_TensorData(t); n--; s++, data += strlen(data) + 1) {
    TF_StringInit(s);
    TF_StringCopy(s, data, strlen(data));
  }
  return t;
}

static TF_Tensor *read_feed(FILE *plan, const char *file) {
  int dtype, rank;
  int64_t dims[MAX_RANK];
  require(fscanf(plan, "%d %d", &dtype, &rank) == 2 && rank <= MAX_RANK, "a feed has a bad dtype or rank");
  for (int i = 0; i < rank; i++) require(fscanf(plan, "%" SCNd64, &dims[i]) == 1, "a feed lacks a dimension");
  size_t size;
  char *data = read_file(file, &size);
  TF_Tensor *t = new_tensor(dtype, dims, rank, data, size);
  free(data);
  return t;
}

static void read_plan(TF_Graph *graph) {
  FILE *plan = open_file("plan", "r");
  char kind[16], op[1024], file[MAX_NAME];
  int index;
  while (fscanf(plan, "%15s %1023s %d %31s", kind, op, &index, file) == 4) {
    TF_Output port = {TF_GraphOperationByName(graph, op), index};
    require(port.oper != NULL, "the plan names an operation that the graph lacks");
    require(nfeeds < MAX_IO && nfetches < MAX_IO, "the plan is too long");
    if (!strcmp(kind, "fetch")) {
      strcpy(result_files[nfetches], file);
      fetches[nfetches++] = port;
    } else {
      values[nfeeds] = read_feed(plan, file);
      feeds[nfeeds++] = port;
    }
  }
  fclose(plan);
}

static void load(const char *model) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  size_t size;
  char *config = read_file("config", &size);
  TF_SetConfig(options, config, size, status);
  check();
  free(config);
  TF_Graph *graph = TF_NewGraph();
  const char *tag = "serve";
  session = TF_LoadSessionFromSavedModel(options, NULL, model, &tag, 1, graph, NULL, status);
  check();
  TF_DeleteSessionOptions(options);
  read_plan(graph);
}

static void run(void) {
  TF_SessionRun(session, NULL, feeds, values, nfeeds, fetches, results, nfetches, NULL, 0, NULL, status);
  check();
}

static void delete_results(void) {
  for (int i = 0; i < nfetches; i++) TF_DeleteTensor(results[i]);
}

static void write_results(void) {
  for (int i = 0; i < nfetches; i++) {
    FILE *f = open_file(result_files[i], "wb");
    size_t size = TF_TensorByteSize(results[i]);
    require(fwrite(TF_TensorData(results[i]), 1, size, f) == size && !fclose(f), "cannot write a result");
  }
}

static void make_calls(void) {
  while (atomic_fetch_sub(&calls_left, 1) > 0) {
    run();
    delete_results();
  }
}

static void *help(void *unused) {
  status = TF_NewStatus();
  make_calls();
  TF_DeleteStatus(status);
  return NULL;
}

int main(int argc, char **argv) {
  require(argc == 3, "usage: c_loop MODEL PLAN_DIR");
  plan_dir = argv[2];
  status = TF_NewStatus();
  load(argv[1]);
  run();
  write_results();
  delete_results();
  for (long calls, threads; scanf("%ld %ld", &calls, &threads) == 2;) {
    require(threads <= MAX_THREADS, "too many threads");
    pthread_t others[MAX_THREADS];
    calls_left = calls;
    int64_t start = now();
    for (int i = 1; i < threads; i++) require(!pthread_create(&others[i], NULL, help, NULL), "cannot start a thread");
    make_calls();
    for (int i = 1; i < threads; i++) pthread_join(others[i], NULL);
    printf("%" PRId64 "\n", now() - start);
    fflush(stdout);
  }
}
