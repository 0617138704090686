package main

import (
	"cmp"
	"fmt"
	"go/token"
	"io"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// wrapper is the Go signature of one op.
type wrapper struct {
	def             *tfpb.OpDef
	documented      bool
	inputs, outputs []argument
	required        []attribute
	optional        []attribute
	optionType      string
}

type argument struct {
	def  *tfpb.OpDef_ArgDef
	name string
}

func (a argument) isList() bool { return a.def.NumberAttr != "" || a.def.TypeListAttr != "" }

func (a argument) goType() string {
	if a.isList() {
		return "[]tf.Output"
	}
	return "tf.Output"
}

type attribute struct {
	def *tfpb.OpDef_AttrDef
	// name is that of a parameter, or of an option function.
	name string
}

// attrGoType returns "" for a type that has no Go counterpart.
func attrGoType(def *tfpb.OpDef_AttrDef) string {
	element, isList := strings.CutPrefix(def.Type, "list(")
	goType := goTypes[strings.TrimSuffix(element, ")")]
	if isList && goType != "" {
		return "[]" + goType
	}
	return goType
}

// whyLeftOut returns "" for an op that gets a wrapper.
func whyLeftOut(def *tfpb.OpDef) string {
	switch {
	case strings.HasPrefix(def.Name, "_"):
		return "internal to TensorFlow"
	case slices.Contains(handWritten, def.Name):
		return "written by hand"
	case !token.IsIdentifier(def.Name) || !token.IsExported(def.Name):
		return "not an exported Go name"
	}
	for _, attr := range def.Attr {
		if attrGoType(attr) == "" {
			return "no Go type for an attribute of type " + attr.Type
		}
	}
	return ""
}

func newWrapper(def *tfpb.OpDef, documented bool) *wrapper {
	w := &wrapper{def: def, documented: documented}
	parameters := newNamespace(reservedParameters)
	inferred := map[string]bool{}
	for _, input := range def.InputArg {
		inferred[input.TypeAttr], inferred[input.TypeListAttr], inferred[input.NumberAttr] = true, true, true
	}
	parameters["optional"] = slices.ContainsFunc(def.Attr, func(attr *tfpb.OpDef_AttrDef) bool {
		return !inferred[attr.Name] && attr.DefaultValue != nil
	})
	for _, input := range def.InputArg {
		w.inputs = append(w.inputs, argument{input, parameters.claim(w.publicName(input.Name))})
	}
	for _, attr := range def.Attr {
		switch {
		case inferred[attr.Name]:
		case attr.DefaultValue == nil:
			w.required = append(w.required, attribute{attr, parameters.claim(w.publicName(attr.Name))})
		default:
			w.optional = append(w.optional, attribute{def: attr})
		}
	}
	for _, output := range def.OutputArg {
		w.outputs = append(w.outputs, argument{output, parameters.claim(output.Name)})
	}
	return w
}

func (w *wrapper) publicName(name string) string { return cmp.Or(renames[w.def.Name+"."+name], name) }

// nameOptions names the option types and functions. Ops have the first claim
// to a name, then option types, then option functions, each in order.
func nameOptions(wrappers []*wrapper, report io.Writer) {
	declared := newNamespace(handWritten)
	claim := func(w *wrapper, wanted string) string {
		name := declared.claim(wanted)
		if name != wanted {
			fmt.Fprintf(report, "%s is taken, so %s has %s\n", wanted, w.def.Name, name)
		}
		return name
	}
	for _, w := range wrappers {
		claim(w, w.def.Name)
	}
	for _, w := range wrappers {
		if len(w.optional) > 0 {
			w.optionType = claim(w, w.def.Name+"Attr")
		}
	}
	for _, w := range wrappers {
		for i, attr := range w.optional {
			w.optional[i].name = claim(w, w.def.Name+camelCase(w.publicName(attr.def.Name)))
		}
	}
}

type namespace map[string]bool

func newNamespace(taken []string) namespace {
	n := namespace{}
	for _, name := range taken {
		n[name] = true
	}
	return n
}

// claim adds underscores to a name until it is free.
func (n namespace) claim(name string) string {
	for n[name] || token.IsKeyword(name) {
		name += "_"
	}
	n[name] = true
	return name
}

func camelCase(snake string) string {
	var camel strings.Builder
	for word := range strings.SplitSeq(snake, "_") {
		if word != "" {
			camel.WriteString(strings.ToUpper(word[:1]) + word[1:])
		}
	}
	return camel.String()
}
