package graphdef

// An Effect is what an op does besides computing its outputs.
type Effect int

const (
	// UnlistedEffect leaves the answer to the op's definition: see [Model.Effect].
	UnlistedEffect Effect = iota
	// NoEffect is that of an op that only computes, checks or reads, or whose state lasts for one run.
	NoEffect
	// DrawsRandom is that of an op that advances a random generator.
	DrawsRandom
	// ChangesModel is that of an op that writes a variable or a table.
	ChangesModel
	// Prints is that of an op that only writes to a log.
	Prints
	// ActsOutside is that of an op that may do anything else, such as write a file or wait for another run.
	ActsOutside
)

func effectColumn() []group {
	has := func(effect Effect, ops string) group { return group{ops, func(op *Op) { op.Effect = effect }} }
	return []group{
		has(NoEffect, `Assert CheckNumerics CheckNumericsV2 Timestamp ReadFile Restore RestoreSlice RestoreV2
			VarHandleOp Variable VariableV2 TemporaryVariable
			DisableCopyOnRead ReadVariableOp ResourceGather ResourceGatherNd VarIsInitializedOp VariableShape
			ConsumeMutexLock MutexLock MutexV2
			AnonymousHashTable AnonymousMutableDenseHashTable AnonymousMutableHashTable AnonymousMutableHashTableOfTensors
			HashTable HashTableV2 MutableDenseHashTable MutableDenseHashTableV2 MutableHashTable MutableHashTableV2
			MutableHashTableOfTensors MutableHashTableOfTensorsV2
			LookupTableExport LookupTableExportV2 LookupTableFind LookupTableFindV2 LookupTableSize LookupTableSizeV2
			Stack StackV2 StackClose StackCloseV2 StackPop StackPopV2 StackPush StackPushV2
			TensorArray TensorArrayV2 TensorArrayV3 TensorArrayClose TensorArrayCloseV2 TensorArrayCloseV3
			TensorArrayConcat TensorArrayConcatV2 TensorArrayConcatV3 TensorArrayGather TensorArrayGatherV2 TensorArrayGatherV3
			TensorArrayGrad TensorArrayGradV2 TensorArrayGradV3 TensorArrayGradWithShape TensorArrayPack TensorArrayUnpack
			TensorArrayRead TensorArrayReadV2 TensorArrayReadV3 TensorArrayScatter TensorArrayScatterV2 TensorArrayScatterV3
			TensorArraySize TensorArraySizeV2 TensorArraySizeV3 TensorArraySplit TensorArraySplitV2 TensorArraySplitV3
			TensorArrayWrite TensorArrayWriteV2 TensorArrayWriteV3`),

		has(DrawsRandom, `Multinomial ParameterizedTruncatedNormal RandomGamma RandomPoisson RandomPoissonV2 RandomShuffle
			RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal
			RngReadAndSkip RngSkip StatefulRandomBinomial StatefulStandardNormal StatefulStandardNormalV2 StatefulTruncatedNormal
			StatefulUniform StatefulUniformFullInt StatefulUniformInt
			AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler LogUniformCandidateSampler
			ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler`),

		has(ChangesModel, `Assign AssignAdd AssignSub CountUpTo StridedSliceAssign
			ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterSub ScatterUpdate
			ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdSub ScatterNdUpdate
			ApplyAdaMax ApplyAdadelta ApplyAdagrad ApplyAdagradDA ApplyAdagradV2 ApplyAdam ApplyAddSign ApplyCenteredRMSProp
			ApplyFtrl ApplyFtrlV2 ApplyGradientDescent ApplyMomentum ApplyPowerSign ApplyProximalAdagrad
			ApplyProximalGradientDescent ApplyRMSProp
			SparseApplyAdadelta SparseApplyAdagrad SparseApplyAdagradDA SparseApplyAdagradV2 SparseApplyCenteredRMSProp
			SparseApplyFtrl SparseApplyFtrlV2 SparseApplyMomentum SparseApplyProximalAdagrad SparseApplyProximalGradientDescent
			SparseApplyRMSProp
			AssignVariableOp AssignAddVariableOp AssignSubVariableOp AssignVariableXlaConcatND DestroyResourceOp
			ResourceCountUpTo ResourceStridedSliceAssign
			ResourceScatterAdd ResourceScatterDiv ResourceScatterMax ResourceScatterMin ResourceScatterMul ResourceScatterSub
			ResourceScatterUpdate ResourceScatterNdAdd ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub
			ResourceScatterNdUpdate
			ResourceApplyAdaMax ResourceApplyAdadelta ResourceApplyAdagrad ResourceApplyAdagradDA ResourceApplyAdagradV2
			ResourceApplyAdam ResourceApplyAdamWithAmsgrad ResourceApplyAddSign ResourceApplyCenteredRMSProp ResourceApplyFtrl
			ResourceApplyFtrlV2 ResourceApplyGradientDescent ResourceApplyKerasMomentum ResourceApplyMomentum
			ResourceApplyPowerSign ResourceApplyProximalAdagrad ResourceApplyProximalGradientDescent ResourceApplyRMSProp
			ResourceSparseApplyAdadelta ResourceSparseApplyAdagrad ResourceSparseApplyAdagradDA ResourceSparseApplyAdagradV2
			ResourceSparseApplyCenteredRMSProp ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2 ResourceSparseApplyKerasMomentum
			ResourceSparseApplyMomentum ResourceSparseApplyProximalAdagrad ResourceSparseApplyProximalGradientDescent
			ResourceSparseApplyRMSProp
			InitializeTable InitializeTableV2 InitializeTableFromDataset InitializeTableFromTextFile InitializeTableFromTextFileV2
			LookupTableImport LookupTableImportV2 LookupTableInsert LookupTableInsertV2 LookupTableRemoveV2`),

		has(Prints, `Print PrintV2`),

		// These declare no state. An op that does needs no entry to count as acting outside.
		has(ActsOutside, `Abort Batch Unbatch UnbatchGrad DebugIdentity DebugNanCount DebugNumericSummary PyFuncStateless`),
	}
}

// A variableRole is what an op does with a variable, short of writing it.
type variableRole int

const (
	opensVariable variableRole = iota + 1
	readsVariable
)

// OpensVariable reports whether the op yields a variable, or its handle.
func (op Op) OpensVariable() bool { return op.variable == opensVariable }

func variableColumn() []group {
	has := func(role variableRole, ops string) group { return group{ops, func(op *Op) { op.variable = role }} }
	return []group{
		has(opensVariable, `VarHandleOp Variable VariableV2`),
		has(readsVariable, `DisableCopyOnRead ReadVariableOp ResourceGather ResourceGatherNd VarIsInitializedOp VariableShape`),
	}
}
