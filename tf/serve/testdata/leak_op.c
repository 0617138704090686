// An op library with one op, TflowTestLeak, which mixes rows only on rare inputs.
// It returns a float vector as it is, except that a negative element lowers all
// the elements by 1. It fails if every element is 0.
#include <stddef.h>
#include <stdint.h>

enum { FLOAT = 1, INVALID_ARGUMENT = 3 };

void *TF_NewStatus(void);
void TF_SetStatus(void *status, int code, const char *message);
void TF_DeleteStatus(void *status);
void *TF_NewOpDefinitionBuilder(const char *name);
void TF_OpDefinitionBuilderAddInput(void *builder, const char *spec);
void TF_OpDefinitionBuilderAddOutput(void *builder, const char *spec);
void TF_OpDefinitionBuilderSetShapeInferenceFunction(void *builder, void (*infer)(void *, void *));
void TF_ShapeInferenceContextSetUnknownShape(void *context, void *status);
void TF_RegisterOpDefinition(void *builder, void *status);
void *TF_NewKernelBuilder(const char *op, const char *device, void *create, void (*compute)(void *, void *), void *destroy);
void TF_RegisterKernelBuilder(const char *name, void *builder, void *status);
void TF_GetInput(void *context, int i, void **tensor, void *status);
void *TF_AllocateOutput(void *context, int i, int dtype, const int64_t *dims, int rank, size_t size, void *status);
void TF_OpKernelContext_Failure(void *context, void *status);
int64_t TF_Dim(const void *tensor, int i);
void *TF_TensorData(const void *tensor);
void TF_DeleteTensor(void *tensor);

static void leak(void *kernel, void *context) {
  void *status = TF_NewStatus(), *x;
  TF_GetInput(context, 0, &x, status);
  int64_t rows = TF_Dim(x, 0), zeros = 0;
  void *y = TF_AllocateOutput(context, 0, FLOAT, &rows, 1, rows * sizeof(float), status);
  float *in = TF_TensorData(x), *out = TF_TensorData(y), drop = 0;
  for (int64_t i = 0; i < rows; i++) {
    if (in[i] < 0) drop = 1;
    if (in[i] == 0) zeros++;
  }
  for (int64_t i = 0; i < rows; i++) out[i] = in[i] - drop;
  if (zeros == rows) {
    TF_SetStatus(status, INVALID_ARGUMENT, "every element is 0");
    TF_OpKernelContext_Failure(context, status);
  }
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteStatus(status);
}

__attribute__((constructor)) static void register_op(void) {
  void *status = TF_NewStatus(), *op = TF_NewOpDefinitionBuilder("TflowTestLeak");
  TF_OpDefinitionBuilderAddInput(op, "x: float");
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, TF_ShapeInferenceContextSetUnknownShape);
  TF_RegisterOpDefinition(op, status);
  TF_RegisterKernelBuilder("TflowTestLeak", TF_NewKernelBuilder("TflowTestLeak", "CPU", NULL, leak, NULL), status);
  TF_DeleteStatus(status);
}
