// Package cluster checks the description of a TensorFlow cluster before TensorFlow is given it.
package cluster

import (
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

var validJobName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// OwnHost checks the cluster's names and addresses, and returns the host of the task that def names.
func OwnHost(def *tfpb.ServerDef) (own string, err error) {
	jobs := map[string]bool{}
	for _, job := range def.GetCluster().GetJob() {
		if !validJobName.MatchString(job.GetName()) || jobs[job.GetName()] {
			return "", status.Errorf(status.InvalidArgument, "job name %q is repeated, or is not a letter followed by letters, digits and '_'", job.GetName())
		}
		jobs[job.GetName()] = true
		for task, address := range job.GetTasks() {
			host, port, err := net.SplitHostPort(address)
			if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" || task < 0 {
				return "", status.Errorf(status.InvalidArgument, "task %d of job %q has the address %q; want host:port", task, job.GetName(), address)
			}
			if job.GetName() == def.GetJobName() && task == def.GetTaskIndex() {
				own = host
			}
		}
	}
	if own == "" {
		return "", status.Errorf(status.InvalidArgument, "the cluster has no task %d in a job %q; its jobs are %q", def.GetTaskIndex(), def.GetJobName(), slices.Sorted(maps.Keys(jobs)))
	}
	return own, nil
}
