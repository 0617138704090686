package graphdef

// anyShapeColumn lists the ops that may be given tensors of other shapes than the model declares.
// They work on each element, or only check and change a shape, so none indexes by a dimension that it assumes.
func anyShapeColumn() []group {
	set := func(op *Op) { op.takesAnyShape = true }
	return []group{
		{`Const Identity IdentityN NoOp PartitionedCall Placeholder PlaceholderWithDefault ReadVariableOp Snapshot StatefulPartitionedCall
			StopGradient VarHandleOp Variable VariableV2`, set},
		{`Abs Acos Acosh AsString Asin Asinh Atan Atanh Bucketize Cast Ceil Cos Cosh DecodeBase64 Elu EncodeBase64 Erf Erfc Exp Expm1 Floor
			IsFinite IsInf IsNan LeakyRelu Log Log1p LogicalNot Neg OnesLike Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh
			Softplus Softsign Sqrt Square StaticRegexFullMatch StaticRegexReplace StringLength StringLower StringStrip StringToHashBucketFast
			StringToNumber StringUpper Tan Tanh ZerosLike`, set},
		{`Add AddV2 Atan2 ClipByValue Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr Maximum
			Minimum Mul MulNoNan NotEqual Pow RealDiv SelectV2 SquaredDifference StringJoin Sub`, set},
		{"All Any Max Mean Min Prod Sum", set},
		{"ExpandDims Reshape Squeeze", set},
		{"HashTableV2 LookupTableFindV2", set},
	}
}
