package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// These are a Run's limits, and a ConfigMap's.
const (
	maxScripts    = 8
	maxScriptSize = 1 << 20
)

// scriptFiles holds the texts of the files that --script named.
type scriptFiles map[v1alpha2.ScriptName][]byte

func (f scriptFiles) read(name v1alpha2.ScriptName) ([]byte, error) {
	if text, ok := f[name]; ok {
		return text, nil
	}
	return nil, fs.ErrNotExist
}

// parseScripts reads the values of --script, each a built-in script's name or a file.
func parseScripts(values []string) (names []v1alpha2.ScriptName, files scriptFiles, err error) {
	files = scriptFiles{}
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		if name := v1alpha2.ScriptName(strings.ToLower(strings.TrimSpace(value))); name.BuiltIn() {
			names = append(names, name)
			continue
		}
		name := v1alpha2.ScriptNameOf(value)
		if _, taken := files[name]; taken {
			return nil, nil, fmt.Errorf("two files would share the folder scripts/%s: rename one", name)
		}
		if files[name], err = readScript(value); err != nil {
			return nil, nil, err
		}
		names = append(names, name)
	}
	if len(names) > maxScripts {
		return nil, nil, fmt.Errorf("a run takes at most %d scripts, not %d", maxScripts, len(names))
	}
	return names, files, nil
}

func readScript(name string) ([]byte, error) {
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q is not %s, %s or a file", name, v1alpha2.ScriptMetrics, v1alpha2.ScriptNetworkMetrics)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxScriptSize+1))
	if len(text) > maxScriptSize {
		return nil, fmt.Errorf("%q is over the limit of %d MiB", name, maxScriptSize>>20)
	}
	return text, err
}
