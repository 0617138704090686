package tf

import (
	"regexp"
	"slices"
	"sync"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// Collection is a live list of values that a graph keeps under a name. Several
// goroutines may use one at once.
type Collection struct {
	mu     sync.Mutex
	values []any
}

// Values returns a copy of the list.
func (c *Collection) Values() []any {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.values)
}

// Append adds values at the end.
func (c *Collection) Append(values ...any) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.values = append(c.values, values...)
	}
}

// Set replaces the whole list.
func (c *Collection) Set(values ...any) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.values = slices.Clone(values)
	}
}

// collectionTable holds a graph's collections, within use.
type collectionTable struct {
	keys  []string // oldest first
	byKey map[string]*Collection
}

func (t *collectionTable) ref(name string) *Collection {
	if t.byKey == nil {
		t.byKey = map[string]*Collection{}
	}
	if t.byKey[name] == nil {
		t.keys, t.byKey[name] = append(t.keys, name), &Collection{}
	}
	return t.byKey[name]
}

// AddToCollection appends a value of any type to the named collection.
func (g *Graph) AddToCollection(name string, value any) error {
	return g.AddToCollections([]string{name}, value)
}

// AddToCollections appends a value to each named collection, once even if a name is repeated.
func (g *Graph) AddToCollections(names []string, value any) error {
	return fail("add to collection", g.change(func(capi.Graph) error {
		done := map[string]bool{}
		for _, name := range names {
			if !done[name] {
				g.collections.ref(name).Append(value)
			}
			done[name] = true
		}
		return nil
	}))
}

// ClearCollection removes the named collection. A reference to it keeps its
// values, and is no longer the graph's.
func (g *Graph) ClearCollection(name string) error {
	return fail("clear collection", g.change(func(capi.Graph) error {
		if t := &g.collections; t.byKey[name] != nil {
			delete(t.byKey, name)
			t.keys = slices.DeleteFunc(t.keys, func(key string) bool { return key == name })
		}
		return nil
	}))
}

// CollectionKeys returns the names of the collections, oldest first.
func (g *Graph) CollectionKeys() []string {
	return ask(g, func(capi.Graph) []string { return slices.Clone(g.collections.keys) })
}

// CollectionRef returns the named collection itself, which it makes if need be.
// As in Python, it can be changed even after [Graph.Finalize].
func (g *Graph) CollectionRef(name string) *Collection {
	return ask(g, func(capi.Graph) *Collection { return g.collections.ref(name) })
}

// Collection returns a copy of the named collection's values, in the order in
// which they were added. [Graph.ImportMetaGraph] lists those of a loaded model.
func (g *Graph) Collection(name string) []any {
	return ask(g, func(capi.Graph) *Collection { return g.collections.byKey[name] }).Values()
}

// CollectionInScope is [Graph.Collection] for the values whose names start with
// a match of the regular expression scope. An [Output], a *tfpb.VariableDef and
// any value with a method Name() string have a name; others are left out.
func (g *Graph) CollectionInScope(name, scope string) ([]any, error) {
	pattern, err := regexp.Compile(scope)
	if err != nil {
		return nil, fail("collection "+name, invalidf("scope: %w", err))
	}
	return slices.DeleteFunc(g.Collection(name), func(value any) bool {
		name, named := nameOfValue(value)
		match := pattern.FindStringIndex(name)
		return !named || match == nil || match[0] != 0
	}), nil
}

func nameOfValue(value any) (name string, ok bool) {
	switch value := value.(type) {
	case Output:
		return value.String(), true
	case Operation:
		return value.name, true
	case *tfpb.VariableDef:
		return value.GetVariableName(), true
	case interface{ Name() string }:
		return value.Name(), true
	}
	return "", false
}
