package main

// handWritten lists the names that package op declares itself.
var handWritten = []string{
	"Arg", "Call", "CallXLA", "Cond", "Const", "GradientFunc", "Gradients", "NewFunction",
	"NewScope", "NewScopeWithGraph", "OneHotEncode", "RegisterGradient", "Scope", "SparseGradient", "WhileLoop",
}

// reservedParameters are the names that wrappers use, here or in the official binding.
var reservedParameters = []string{"err", "nil", "op", "scope", "tf"}

var goTypes = map[string]string{
	"bool":   "bool",
	"float":  "float32",
	"func":   "*tf.Function",
	"int":    "int64",
	"shape":  "tf.Shape",
	"string": "string",
	"tensor": "tf.Tensor",
	"type":   "tf.DataType",
}

// renames holds the names by which TensorFlow's bindings know an op's inputs
// and attributes, where those differ from the registry's. The library does not
// carry them; they show in the signatures of Python's tf.raw_ops.
var renames = map[string]string{
	"All.reduction_indices":           "axis",
	"Any.reduction_indices":           "axis",
	"EuclideanNorm.reduction_indices": "axis",
	"ExpandDims.dim":                  "axis",
	"Max.reduction_indices":           "axis",
	"Mean.reduction_indices":          "axis",
	"Min.reduction_indices":           "axis",
	"Prod.reduction_indices":          "axis",
	"Select.e":                        "y",
	"Select.t":                        "x",
	"Split.split_dim":                 "axis",
	"SplitV.split_dim":                "axis",
	"Squeeze.squeeze_dims":            "axis",
	"Sum.reduction_indices":           "axis",
	"Where.input":                     "condition",
}
