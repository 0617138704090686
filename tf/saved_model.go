package tf

import "github.com/tflow-go/tflow/internal/native/capi"

// SavedModel is a loaded model: its graph, a session that holds its
// variables, and its signatures. Call one with [SavedModel.Func].
type SavedModel struct {
	// Session holds the restored variables and tables.
	Session *Session
	// Graph is the model's computation.
	Graph *Graph
	// Signatures describes the ways to call the model, by name.
	Signatures map[string]Signature
}

// Close cancels the model's calls, waits for them, and frees its session and
// graph. Tensors that calls returned stay valid. Close may be called again.
func (m *SavedModel) Close() error {
	if m == nil {
		return nil
	}
	err := m.Session.Close()
	m.Graph.Close()
	if m.Session != nil {
		capi.TrimHeap()
	}
	return err
}
