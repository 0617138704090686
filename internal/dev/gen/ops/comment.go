package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// Comments are made from an op's signature alone, never from its documentation.

const (
	referencePage = "https://www.tensorflow.org/api_docs/python/tf/raw_ops/"
	sourceSearch  = "https://github.com/search?type=code&q=repo:tensorflow/tensorflow+"
	commentWidth  = 100
)

func (w *wrapper) comment() string {
	kind := "the op"
	if w.def.IsStateful {
		kind = "the stateful op"
	}
	text := fmt.Sprintf("%s adds %s (%s) → (%s).", w.def.Name, kind,
		join(w.inputs, argument.describe), join(w.outputs, argument.describe))
	for _, attr := range w.def.Attr {
		if limit := constraint(attr); limit != "" && !w.isOptional(attr) {
			text += fmt.Sprintf(" %s %s.", w.publicName(attr.Name), limit)
		}
	}
	comment := wrapComment(text) + "//\n"
	if w.documented {
		comment += "// See " + referencePage + w.def.Name + "\n"
	} else {
		comment += "// It has no page under tf.raw_ops; see " + sourceSearch + w.def.Name + "\n"
	}
	if deprecation := w.def.Deprecation; deprecation != nil {
		comment += fmt.Sprintf("//\n// Deprecated: TensorFlow does not run it in graphs of version %d or later.\n", deprecation.Version)
	}
	return comment
}

func (w *wrapper) isOptional(def *tfpb.OpDef_AttrDef) bool {
	for _, attr := range w.optional {
		if attr.def == def {
			return true
		}
	}
	return false
}

func (a attribute) optionComment() string {
	text := fmt.Sprintf("%s sets %s, by default %s.", a.name, a.def.Name, describeValue(a.def.DefaultValue))
	if limit := constraint(a.def); limit != "" {
		text += " It " + limit + "."
	}
	return wrapComment(text)
}

func (a argument) describe() string {
	dtype := cmp.Or(a.def.TypeAttr, a.def.TypeListAttr, dtypeName(a.def.Type))
	if a.def.IsRef {
		dtype = "ref " + dtype
	}
	if a.def.NumberAttr != "" {
		dtype = a.def.NumberAttr + " × " + dtype
	}
	return a.name + ": " + dtype
}

// constraint returns the predicate of a sentence about an attribute, or "".
func constraint(def *tfpb.OpDef_AttrDef) string {
	isList := strings.HasPrefix(def.Type, "list(")
	var limits []string
	if allowed := describeItems(def.AllowedValues.GetList()); allowed != "" && isList {
		limits = append(limits, "holds any of "+allowed)
	} else if allowed != "" {
		limits = append(limits, "is one of "+allowed)
	}
	if def.HasMinimum && !isList {
		limits = append(limits, fmt.Sprintf("is at least %d", def.Minimum))
	} else if def.Minimum > 0 {
		limits = append(limits, fmt.Sprintf("has a length of at least %d", def.Minimum))
	}
	return strings.Join(limits, ", and ")
}

func describeValue(value *tfpb.AttrValue) string {
	switch v := value.Value.(type) {
	case *tfpb.AttrValue_S:
		return quote(v.S)
	case *tfpb.AttrValue_I:
		return fmt.Sprint(v.I)
	case *tfpb.AttrValue_F:
		return fmt.Sprint(v.F)
	case *tfpb.AttrValue_B:
		return fmt.Sprint(v.B)
	case *tfpb.AttrValue_Type:
		return dtypeName(v.Type)
	case *tfpb.AttrValue_Shape:
		return describeShape(v.Shape)
	case *tfpb.AttrValue_Tensor:
		return "a tensor of type " + dtypeName(v.Tensor.GetDtype())
	case *tfpb.AttrValue_Func:
		return cmp.Or(v.Func.GetName(), "no function")
	}
	return "{" + describeItems(value.GetList()) + "}"
}

// describeItems relies on a list holding values of one kind.
func describeItems(list *tfpb.AttrValue_ListValue) string {
	return join(list.GetS(), quote) + join(list.GetI(), sprint) + join(list.GetF(), sprint) + join(list.GetB(), sprint) +
		join(list.GetType(), dtypeName) + join(list.GetShape(), describeShape)
}

func describeShape(shape *tfpb.TensorShapeProto) string {
	if shape.GetUnknownRank() {
		return "an unknown shape"
	}
	return "[" + join(shape.GetDim(), func(dim *tfpb.TensorShapeProto_Dim) string { return sprint(dim.Size) }) + "]"
}

func dtypeName(dtype tfpb.DataType) string {
	return strings.ToLower(strings.TrimPrefix(dtype.String(), "DT_"))
}

func quote(text []byte) string { return strconv.QuoteToASCII(string(text)) }

func sprint[T any](value T) string { return fmt.Sprint(value) }

func wrapComment(text string) string {
	var comment strings.Builder
	line := "//"
	for word := range strings.SplitSeq(text, " ") {
		if line != "//" && len(line)+1+len(word) > commentWidth {
			comment.WriteString(line + "\n")
			line = "//"
		}
		line += " " + word
	}
	return comment.String() + line + "\n"
}
