package main

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// goNames compares the packages that another module can import.
func goNames(release, today *tree) (breaks []string, _ error) {
	was, is, err := readBoth(release, today, importable)
	if err != nil {
		return nil, err
	}
	undoMoves(was, is)
	for _, change := range apidiff.ModuleChanges(was, is).Changes {
		if !change.Compatible {
			breaks = append(breaks, "Go "+change.Message)
		}
	}
	return breaks, nil
}

func importable(t *tree) (*apidiff.Module, error) {
	all, err := t.packages()
	module := &apidiff.Module{}
	for folder, p := range all {
		if p.Name != "main" && !isInternal(folder) {
			module.Path, module.Packages = p.Module.Path, append(module.Packages, p.Types)
		}
	}
	return module, err
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// undoMoves gives a type that has moved to an internal package, and left an alias, its old name
// and package again. apidiff would call it another type, and not compare its fields and methods.
func undoMoves(release, today *apidiff.Module) {
	for _, old := range release.Packages {
		i := slices.IndexFunc(today.Packages, func(p *types.Package) bool { return p.Path() == old.Path() })
		if i < 0 {
			continue
		}
		current := today.Packages[i]
		for _, name := range old.Scope().Names() {
			was, wasType := old.Scope().Lookup(name).(*types.TypeName)
			is, isType := current.Scope().Lookup(name).(*types.TypeName)
			if !wasType || !isType || was.IsAlias() {
				continue
			}
			if moved, ok := types.Unalias(is.Type()).(*types.Named); ok && moved.Obj().Pkg() != nil && isInternal(moved.Obj().Pkg().Path()) {
				*moved.Obj() = *types.NewTypeName(is.Pos(), current, name, moved)
			}
		}
	}
}
