package main

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// jsonKeys compares each document's keys by their paths, so the names and packages of
// the Go types below its root do not matter.
func jsonKeys(documents []document) check {
	return func(release, today *tree) ([]string, error) {
		return compareInventories(release, today, func(t *tree) (inventory, error) {
			keys := inventory{}
			for _, d := range documents {
				name := d.today
				if t == release {
					name = d.release
				}
				if name == "" {
					continue
				}
				root, err := lookUpType(t, name)
				if err != nil {
					return nil, err
				}
				addValue(keys, "JSON of "+d.name+" $", item{Traits: traits{}}, root, nil)
			}
			return keys, nil
		})
	}
}

func lookUpType(t *tree, name string) (types.Type, error) {
	all, err := t.packages()
	if err != nil {
		return nil, err
	}
	folder, typeName, _ := strings.Cut(name, ".")
	if p := all[folder]; p != nil && p.Types.Scope().Lookup(typeName) != nil {
		return p.Types.Scope().Lookup(typeName).Type(), nil
	}
	return nil, fmt.Errorf("%s has no type %s: if it has moved, say where in hack/compat/documents.go", t.dir, name)
}

// addValue adds what encoding/json writes for a type. enclosing has the structs around it, so that a recursive type ends.
func addValue(keys inventory, path string, value item, t types.Type, enclosing []*types.Struct) {
	t = pointedTo(t)
	value.Traits["type"] = jsonType(t)
	keys[path] = value
	child := item{path, traits{}}
	switch value.Traits["type"] {
	case "object":
		if fields := t.Underlying().(*types.Struct); !slices.Contains(enclosing, fields) {
			addFields(keys, path, fields, append(enclosing, fields))
		}
	case "array":
		addValue(keys, path+"[]", child, elementOf(t), enclosing)
	case "map":
		addValue(keys, path+".*", child, elementOf(t), enclosing)
	}
}

func addFields(keys inventory, path string, fields *types.Struct, enclosing []*types.Struct) {
	var embedded []*types.Struct
	for i := range fields.NumFields() {
		field, tag := fields.Field(i), reflect.StructTag(fields.Tag(i)).Get("json")
		parts := strings.Split(tag, ",")
		name, options := parts[0], parts[1:]
		inner, isStruct := pointedTo(field.Type()).Underlying().(*types.Struct)
		key := path + "." + cmp.Or(name, field.Name())
		_, shadowed := keys[key]
		switch {
		case tag == "-":
		case field.Embedded() && name == "" && isStruct:
			embedded = append(embedded, inner)
		case field.Exported() && !shadowed:
			value := item{path, traits{}}
			if !slices.Contains(options, "omitempty") && !slices.Contains(options, "omitzero") {
				value.Traits["promise"] = "always present"
			}
			t := field.Type()
			if slices.Contains(options, "string") {
				t = types.Typ[types.String]
			}
			addValue(keys, key, value, t, enclosing)
		}
	}
	// These come last, as a struct's own field hides an embedded one with the same key.
	for _, inner := range embedded {
		addFields(keys, path, inner, enclosing)
	}
}

func jsonType(t types.Type) string {
	methods := types.NewMethodSet(types.NewPointer(t))
	if methods.Lookup(nil, "MarshalJSON") != nil {
		return "what " + types.TypeString(t, (*types.Package).Name) + " writes"
	}
	if methods.Lookup(nil, "MarshalText") != nil {
		return "string"
	}
	switch t := t.Underlying().(type) {
	case *types.Struct:
		return "object"
	case *types.Map:
		return "map"
	case *types.Slice, *types.Array:
		if types.Identical(t, types.NewSlice(types.Typ[types.Byte])) {
			return "base64"
		}
		return "array"
	case *types.Basic:
		switch {
		case t.Info()&types.IsInteger != 0:
			return "integer"
		case t.Info()&types.IsFloat != 0:
			return "number"
		}
		return t.Name()
	}
	return "anything"
}

func pointedTo(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointedTo(pointer.Elem())
	}
	return types.Unalias(t)
}

func elementOf(container types.Type) types.Type {
	return container.Underlying().(interface{ Elem() types.Type }).Elem()
}
