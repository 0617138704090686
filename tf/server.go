package tf

import (
	"cmp"
	"maps"
	"net"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/tf/internal/cluster"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// Cluster gives the "host:port" of each task of each job.
type Cluster map[string][]string

// ServerDef describes one of the cluster's tasks, for [StartServer] or [ContextOptions].
func (c Cluster) ServerDef(job string, task int) *tfpb.ServerDef {
	def := &tfpb.ServerDef{Cluster: &tfpb.ClusterDef{}, JobName: job, TaskIndex: int32(task), Protocol: "grpc"}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		tasks := map[int32]string{}
		for i, address := range c[name] {
			tasks[int32(i)] = address
		}
		def.Cluster.Job = append(def.Cluster.Job, &tfpb.JobDef{Name: name, Tasks: tasks})
	}
	return def
}

// Server is one task of a cluster, on TensorFlow's own gRPC runtime. TensorFlow
// cannot stop one, so it has no Close and serves until the process ends.
type Server struct{ target string }

// StartServer starts the task that def names. Its port may be 0, for any free one,
// if no other task has to reach it.
//
// A server has no authentication or encryption, and whoever reaches it can run
// any op, those that read and write files included. It listens on all
// interfaces, unless its own address is "localhost" or "127.0.0.1".
func StartServer(def *tfpb.ServerDef) (*Server, error) {
	server := &Server{}
	err := listen(def, func(serialized []byte) error {
		deviceProfiler.hasRemoteUsers.Store(true)
		native, err := capi.NewServer(serialized)
		if err != nil {
			return err
		}
		// It is never deleted, since that aborts the process once it has started.
		server.target = native.Target()
		return native.Start()
	})
	if err != nil {
		return nil, fail("start server", err)
	}
	return server, nil
}

// Target returns the address for [SessionOptions].Target, such as "grpc://localhost:2222".
func (s *Server) Target() string {
	if s == nil {
		return ""
	}
	return s.target
}

// listen completes def with the process's settings, and gives it to start.
func listen(def *tfpb.ServerDef, start func(serialized []byte) error) error {
	host, err := cluster.OwnHost(def)
	if err != nil {
		return err
	}
	if err := capi.Require(capi.Servers); err != nil {
		return err
	}
	def = proto.CloneOf(def)
	def.Protocol = cmp.Or(def.Protocol, "grpc")
	if def.DefaultSessionConfig, err = settings.Resolve(def.DefaultSessionConfig, "tf.StartServer or a context with a cluster"); err != nil {
		return err
	}
	defer settings.PoolFor(def.DefaultSessionConfig).Select()()
	serialized, err := proto.Marshal(def)
	switch {
	case err != nil:
		return err
	case host == "localhost" || host == "127.0.0.1":
		return capi.OnLoopback(func() error { return start(serialized) })
	case net.ParseIP(host).IsLoopback():
		return invalidf("a server at %s would listen on all interfaces; for loopback, use 127.0.0.1", host)
	}
	return start(serialized)
}
