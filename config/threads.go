package config

import (
	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/internal/status"
)

// SetIntraOpThreads sets how many threads one operation may use, in sessions and
// contexts that name no count. The default is TF_NUM_INTRAOP_THREADS, or else GOMAXPROCS.
func SetIntraOpThreads(count int) error {
	return status.Wrapf(settings.Change(func(p *settings.Process) error {
		p.IntraOp = count
		return checkThreadCount(count)
	}), "config: set intra-op threads")
}

// SetInterOpThreads sets how many operations may run at once, in sessions and
// contexts that name no count. The default is TF_NUM_INTEROP_THREADS, or else GOMAXPROCS.
func SetInterOpThreads(count int) error {
	return status.Wrapf(settings.Change(func(p *settings.Process) error {
		p.InterOp, p.Inline = count, false
		return checkThreadCount(count)
	}), "config: set inter-op threads")
}

// IntraOpThreads returns the count in force, or the one that a first use would now get.
func IntraOpThreads() int { return settings.Current().IntraOp }

// InterOpThreads returns the count in force, or the one that a first use would now get.
func InterOpThreads() int { return settings.Current().InterOp }

func checkThreadCount(count int) error {
	if count < 1 || count > settings.MaxThreads {
		return status.Errorf(status.InvalidArgument, "%d is not from 1 to %d", count, settings.MaxThreads)
	}
	return nil
}
