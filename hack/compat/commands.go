package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"golang.org/x/tools/go/packages"
)

//go:embed internal/probe/probe.go
var probeSource []byte

// The calls with which a program begins to read its arguments.
var (
	cobraStart = regexp.MustCompile(`([\w.]+(?:\(\))?)\.ExecuteContext\(`)
	flagStart  = regexp.MustCompile(`\bflag\.Parse\(\)`)
)

// commands compares the verbs and flags of programs in cmd/. Help text leaves out what is
// hidden, so each program is built with the package probe laid over it, and then asked.
func commands(programs ...string) check {
	return func(release, today *tree) ([]string, error) {
		return compareInventories(release, today, func(t *tree) (inventory, error) {
			found := inventory{}
			for _, program := range programs {
				if err := describeProgram(t, program, found); err != nil {
					return nil, fmt.Errorf("listing the flags of %s: %w", filepath.Join(t.dir, "cmd", program), err)
				}
			}
			return found, nil
		})
	}
}

func describeProgram(t *tree, program string, into inventory) error {
	all, err := t.packages()
	if err != nil || all["cmd/"+program] == nil {
		return err // The comparison reports a program that is gone.
	}
	files, err := probedFiles(all["cmd/"+program], program)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "compat-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	overlay, err := writeOverlay(scratch, files)
	if err != nil {
		return err
	}

	var stderr bytes.Buffer
	// --help keeps the program from doing its work, should it start without reaching the probe.
	cmd := exec.Command("go", "run", "-overlay", overlay, "./cmd/"+program, "--help")
	cmd.Dir, cmd.Stderr = t.dir, &stderr
	printed, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	return json.Unmarshal(printed, &into)
}

// probedFiles finds where a program begins to read its arguments, in main or a package of the
// module that main imports. It returns that file with a call of the probe there, and the probe.
func probedFiles(main *packages.Package, program string) (map[string][]byte, error) {
	for p := range packages.Postorder([]*packages.Package{main}) {
		if p.Module == nil || !p.Module.Main {
			continue
		}
		for _, file := range p.GoFiles {
			source, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			probed := cobraStart.ReplaceAll(source, fmt.Appendf(nil, "DescribeCommands(%q, $1).ExecuteContext(", program))
			probed = flagStart.ReplaceAll(probed, fmt.Appendf(nil, "DescribeGoFlags(%q)", program))
			if !bytes.Equal(probed, source) {
				return map[string][]byte{
					file:                                    probed,
					filepath.Join(p.Dir, "compat_probe.go"): bytes.Replace(probeSource, []byte("\npackage probe\n"), []byte("\npackage "+p.Name+"\n"), 1),
				}, nil
			}
		}
	}
	return nil, fmt.Errorf("nothing in it matches %s or %s", cobraStart, flagStart)
}

// writeOverlay returns a value for go's -overlay, with which a build sees files that the tree does not have.
func writeOverlay(scratch string, files map[string][]byte) (string, error) {
	replace := map[string]string{}
	for file, content := range files {
		replace[file] = filepath.Join(scratch, filepath.Base(file))
		if err := os.WriteFile(replace[file], content, 0o600); err != nil {
			return "", err
		}
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(scratch, "overlay.json")
	return overlay, os.WriteFile(overlay, index, 0o600)
}
