package main

import (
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
		if p.Name != "main" && !slices.Contains(strings.Split(folder, "/"), "internal") {
			module.Path, module.Packages = p.Module.Path, append(module.Packages, p.Types)
		}
	}
	return module, err
}
