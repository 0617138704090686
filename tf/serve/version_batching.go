package serve

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tflow-go/tflow/internal/codec/servingconfig"
	"github.com/tflow-go/tflow/internal/status"
)

const batchingFile = "batching_params.pbtxt"

var errBatchingOff = status.Errorf(status.FailedPrecondition, "batching is off for this version")

// batchOptions returns the options of the version's batchers, or nil if it is to have none.
func (v *version) batchOptions() (*BatchOptions, error) {
	path, common := filepath.Join(v.dir, batchingFile), v.config.Batching
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if v.config.BatchingNeedsFile {
			v.log.Warn("not batching, since the version has no batching parameters of its own", "path", path)
			return nil, nil
		}
		return common, nil
	}
	if !v.config.BatchingPerVersion {
		v.log.Warn("not reading the version's batching parameters, since per-version batching is off", "path", path)
		return common, nil
	}
	read, warnings, err := servingconfig.ReadBatching(path)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		v.log.Warn(warning, "path", path)
	}
	options := BatchOptions{
		MaxBatchSize: read.MaxBatchSize, MaxWait: read.MaxWait, AllowedSizes: read.AllowedSizes, MaxQueue: read.MaxQueue, Workers: read.Workers,
		AssumeIndependentRows: common.AssumeIndependentRows,
	}
	if v.config.BatchingNeedsFile {
		options.Workers = cmp.Or(options.Workers, common.Workers)
	}
	options, err = options.resolve()
	return &options, status.Wrapf(err, "%s", path)
}

// addBatcher gives s a Batcher if it can have one, and logs how its calls will run.
func (v *version) addBatcher(s *signature, options *BatchOptions, metrics *modelMetrics) {
	if options == nil {
		s.whyNoBatcher = errBatchingOff
		return
	}
	log := v.log.With("signature", s.fn.Name())
	b, err := NewBatcher(s.fn, *options)
	if err != nil {
		s.whyNoBatcher = err
		log.Warn("serving a signature without batching", "reason", err)
		return
	}
	s.batcher, b.mismatch = b, v.mismatch
	b.observe = func(rows int) { metrics.batchRows.Observe(float64(rows)) }
	b.onPass = func() { log.Info("merging calls, since they passed the trial", "state", BatchPassed) }
	b.onMismatch = func(err error) {
		metrics.mismatches.Inc()
		log.Error("batching has ended for this version", "state", BatchEnded, "error", err)
	}

	now := b.Status()
	details := []any{"state", now.State, "verdict", now.Analysis.Verdict.String()}
	if now.Analysis.Node != "" {
		details = append(details, "node", now.Analysis.Node, "op", now.Analysis.Op)
	}
	if now.Analysis.Reason != "" {
		details = append(details, "reason", now.Analysis.Reason)
	}
	switch now.State {
	case BatchProved:
		log.Info("merging calls", details...)
	case BatchOnTrial, BatchPassed:
		log.Info("merging calls after a trial", details...)
	case BatchOverridden:
		log.Warn("merging calls unchecked, since rows are assumed to be independent", details...)
	case BatchNotMerged:
		log.Warn("running calls one by one, since merging could change their answers", details...)
	case BatchEnded:
		log.Warn("running calls one by one, since an earlier load of these files met a mismatch", append(details, "error", now.Err)...)
	}
}
