package apicheck

import (
	"fmt"
	"go/types"
	"strings"
)

// Facts lists what programs can rely on in a package. Parameter names are left out, since they are free to change.
func Facts(pkg *types.Package) []string {
	l := &lister{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.text(object.Type()), object.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.text(object.Type()))
		case *types.Func:
			l.add("func %s%s", name, l.signature(object.Signature()))
		case *types.TypeName:
			l.addType(name, types.Unalias(object.Type()))
		}
	}
	return l.facts
}

type lister struct {
	pkg   *types.Package
	facts []string
}

func (l *lister) add(format string, args ...any) {
	l.facts = append(l.facts, fmt.Sprintf(format, args...))
}

func (l *lister) text(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		return "func" + l.signature(signature)
	}
	return strings.ReplaceAll(types.TypeString(t, func(other *types.Package) string {
		if other == l.pkg {
			return ""
		}
		return other.Name()
	}), "interface{}", "any")
}

func (l *lister) signature(s *types.Signature) string {
	list := func(tuple *types.Tuple) (texts []string) {
		for v := range tuple.Variables() {
			texts = append(texts, l.text(v.Type()))
		}
		return texts
	}
	params := list(s.Params())
	if s.Variadic() {
		params[len(params)-1] = "..." + strings.TrimPrefix(params[len(params)-1], "[]")
	}
	text := l.typeParams(s.TypeParams()) + "(" + strings.Join(params, ", ") + ")"
	if results := list(s.Results()); len(results) > 0 {
		text += " (" + strings.Join(results, ", ") + ")"
	}
	return text
}

func (l *lister) typeParams(params *types.TypeParamList) string {
	var texts []string
	for param := range params.TypeParams() {
		texts = append(texts, l.text(param)+" "+l.text(param.Constraint()))
	}
	if texts == nil {
		return ""
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

func (l *lister) addType(name string, t types.Type) {
	if named, ok := t.(*types.Named); ok {
		name += l.typeParams(named.TypeParams())
	}
	switch under := t.Underlying().(type) {
	case *types.Struct:
		l.add("type %s struct", name)
		if types.Comparable(t) {
			l.add("type %s is comparable", name)
		}
		for field := range under.Fields() {
			if field.Exported() {
				l.add("field %s.%s %s", name, field.Name(), l.text(field.Type()))
			}
		}
	case *types.Interface:
		l.addInterface(name, under)
	default:
		l.add("type %s %s", name, l.text(under))
	}
	// A protobuf message's methods follow from its fields.
	all := types.NewMethodSet(types.NewPointer(t))
	if all.Lookup(nil, "ProtoReflect") != nil {
		return
	}
	for prefix, set := range map[string]*types.MethodSet{"": types.NewMethodSet(t), "*": all} {
		for method := range set.Methods() {
			if f := method.Obj().(*types.Func); f.Exported() {
				l.add("method %s%s.%s%s", prefix, name, f.Name(), l.signature(f.Signature()))
			}
		}
	}
}

func (l *lister) addInterface(name string, iface *types.Interface) {
	l.add("type %s interface", name)
	for embedded := range iface.EmbeddedTypes() {
		if union, ok := embedded.(*types.Union); ok {
			for term := range union.Terms() {
				l.add("type %s allows %s", name, l.text(term.Type()))
			}
		}
	}
	for method := range iface.Methods() {
		if !method.Exported() {
			return
		}
	}
	// Programs can implement it, so one more method would break them.
	l.add("type %s has %d methods", name, iface.NumMethods())
}
