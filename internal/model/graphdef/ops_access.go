package graphdef

// An Access is what an op does beyond the model's own tensors, in words that follow its name.
// It describes for a reader, and an op with none may still act outside: [Model.Effect] decides that.
type Access string

// These are the accesses of the ops that a saver is made of.
const (
	ReadsCheckpoint  Access = "reads a checkpoint"
	WritesCheckpoint Access = "writes a checkpoint"
)

func accessColumn() []group {
	has := func(access Access, ops string) group { return group{ops, func(op *Op) { op.Access = access }} }
	return []group{
		has(ReadsCheckpoint, `Restore RestoreSlice RestoreV2`),
		has(WritesCheckpoint, `MergeV2Checkpoints Save SaveSlices SaveV2`),
		has("reads files", `CSVDataset CSVDatasetV2 ExperimentalCSVDataset ExperimentalLMDBDataset
			FixedLengthRecordDataset FixedLengthRecordDatasetV2 FixedLengthRecordReader FixedLengthRecordReaderV2
			FixedUnigramCandidateSampler GenerateVocabRemapping ImmutableConst
			InitializeTableFromTextFile InitializeTableFromTextFileV2 LMDBDataset LMDBReader
			ListSnapshotChunksDataset LoadAndRemapMatrix LoadDataset ReadFile RecordInput
			SnapshotChunkDataset SnapshotDatasetReader TFRecordDataset TFRecordDatasetV2 TFRecordReader TFRecordReaderV2
			TextLineDataset TextLineReader TextLineReaderV2 WholeFileReader WholeFileReaderV2`),
		has("lists files", `ExperimentalMatchingFilesDataset MatchingFiles MatchingFilesDataset`),
		has("writes files", `CacheDataset CacheDatasetV2 CreateSummaryDbWriter CreateSummaryFileWriter DatasetToTFRecord
			ExperimentalDatasetToTFRecord SaveDataset SaveDatasetV2 SnapshotDataset SnapshotDatasetV2 WriteFile`),
		has("opens a database", `ExperimentalSqlDataset SqlDataset`),
		has("configures a file system", `FileSystemSetConfiguration`),
		has("prints, or writes to a file", `Print PrintV2`),
		has("sends tensors to a file or URL", `DebugIdentity DebugIdentityV2 DebugIdentityV3 DebugNanCount
			DebugNumericSummary`),
		has("uses the network", `DataServiceDataset DataServiceDatasetV2 DataServiceDatasetV3 DataServiceDatasetV4
			DistributedSave RegisterDataset RegisterDatasetV2 RemoteCall Rpc RpcCall RpcClient RpcServer TryRpc`),
		has("runs Python", `EagerPyFunc PyFunc PyFuncStateless`),
		has("ends the process", `Abort`),
	}
}
