package profiler

import (
	"slices"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
)

// A liveTarget is a [Target] whose session was open when it was found.
type liveTarget struct {
	session *tf.Session
	// signature is empty for the whole session.
	signature string
	// offers is what the session can record: graphs unless its config forbids them, and hardware if it has a GPU.
	offers tf.TraceParts
}

// findTarget describes a *tf.Session or a *tf.Func.
func findTarget(sessionOrFunc any) (liveTarget, error) {
	target := liveTarget{offers: tf.TraceSteps}
	switch given := sessionOrFunc.(type) {
	case *tf.Session:
		target.session = given
	case *tf.Func:
		target.session, target.signature = given.Session(), given.Name()
	}
	info := target.session.Info()
	if info.Graph == nil {
		return liveTarget{}, status.Errorf(status.InvalidArgument, "the target is nil; it must be a *tf.Func or a *tf.Session")
	}
	devices, err := target.session.ListDevices()
	if err != nil {
		return liveTarget{}, err
	}
	if !info.Config.GetExperimental().GetDisableOutputPartitionGraphs() {
		target.offers |= tf.TraceGraphs
	}
	if slices.ContainsFunc(devices, func(d tf.Device) bool { return d.Type == "GPU" }) {
		target.offers |= tf.TraceHardware
	}
	return target, nil
}

func (t liveTarget) closed() bool { return t.session.Info().Closed }

// emptyProfile returns a profile that knows the target's model. A model's
// folder may be gone once it is loaded, and then its graph has to do.
func (t liveTarget) emptyProfile() (*Profile, error) {
	info := t.session.Info()
	if info.ModelDir != "" {
		if p, err := ForSavedModel(info.ModelDir, info.ModelTags, t.signature); err == nil {
			return p, nil
		}
	}
	def, err := info.Graph.GraphDef(tf.GraphDefOptions{})
	if err != nil {
		return nil, err
	}
	return ForGraph(def)
}
