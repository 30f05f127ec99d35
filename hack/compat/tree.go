package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/tools/go/packages"
	"sigs.k8s.io/yaml"
)

// tree is the project's source at one commit.
type tree struct {
	dir string
	// packages are the module's, by their folder in it.
	packages func() (map[string]*packages.Package, error)
}

func newTree(dir string) *tree {
	return &tree{dir, sync.OnceValues(func() (map[string]*packages.Package, error) { return loadPackages(dir) })}
}

func loadPackages(dir string) (map[string]*packages.Package, error) {
	// Asking for syntax has the types read from source, which includes the unexported ones.
	const mode = packages.NeedName | packages.NeedFiles | packages.NeedModule | packages.NeedImports | packages.NeedTypes | packages.NeedSyntax
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: mode}, "./...")
	if err != nil {
		return nil, fmt.Errorf("loading the packages of %s: %w", dir, err)
	}
	byFolder := map[string]*packages.Package{}
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			return nil, fmt.Errorf("%s does not compile: %w", dir, p.Errors[0])
		}
		if len(p.GoFiles) > 0 {
			byFolder[strings.TrimPrefix(p.PkgPath, p.Module.Path+"/")] = p
		}
	}
	return byFolder, nil
}

// readBoth reads the same thing from each tree, side by side.
func readBoth[T any](release, today *tree, read func(*tree) (T, error)) (was, is T, _ error) {
	var releaseErr error
	var reading sync.WaitGroup
	reading.Go(func() { was, releaseErr = read(release) })
	is, err := read(today)
	reading.Wait()
	return was, is, errors.Join(releaseErr, err)
}

// readYAML reads JSON too.
func readYAML[T any](file string) (value T, _ error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return value, err
	}
	if err := yaml.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("%s: %w", file, err)
	}
	return value, nil
}
