package cluster

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/network"
)

// layout says where a checkout's cluster keeps its files.
type layout struct {
	checkout string
}

func newLayout(checkoutRoot string) (layout, error) {
	checkout, err := filepath.Abs(checkoutRoot)
	if err != nil {
		return layout{}, err
	}
	if checkout, err = filepath.EvalSymlinks(checkout); err != nil {
		return layout{}, err
	}
	if _, err := os.Stat(filepath.Join(checkout, "go.mod")); err != nil {
		return layout{}, fmt.Errorf("%s is not the root of a checkout: %w", checkout, err)
	}
	return layout{checkout}, nil
}

func (l layout) cache() string { return filepath.Join(l.checkout, ".cache", "devcluster") }

func (l layout) state(elem ...string) string {
	return filepath.Join(l.checkout, ".cluster", filepath.Join(elem...))
}

func (l layout) stateFile() string      { return l.state("cluster.json") }
func (l layout) readyFile() string      { return l.state("ready") }
func (l layout) kubeconfig() string     { return l.state("kubeconfig") }
func (l layout) hubSocket() string      { return l.state("hub.sock") }
func (l layout) images() string         { return l.state("images") }
func (l layout) nodes() string          { return l.state("nodes") }
func (l layout) logs() string           { return l.state("log") }
func (l layout) log(name string) string { return filepath.Join(l.logs(), name+".log") }
func (l layout) pki(name string) string { return l.state("pki", name) }

// executable is the cluster's own copy of devcluster, which a rebuild leaves alone.
func (l layout) executable() string { return l.state("devcluster") }

func (l layout) node(slot network.Slot) string {
	return filepath.Join(l.nodes(), strconv.Itoa(int(slot)))
}

// cgroupName follows from the checkout's path alone, so that a cluster can be
// found and removed even when its state is lost.
func (l layout) cgroupName() string {
	sum := sha256.Sum256([]byte(l.checkout))
	return fmt.Sprintf("devcluster-%x", sum[:6])
}

// writeFile replaces path atomically, for root alone, and makes its directory.
func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	staged, err := os.CreateTemp(filepath.Dir(path), ".staged-")
	if err != nil {
		return err
	}
	_, err = staged.Write(content)
	if err := errors.Join(err, staged.Close()); err != nil {
		return err
	}
	return os.Rename(staged.Name(), path)
}

func writeJSON(path string, value any) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(path, content)
}

func readJSON(path string, value any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, value)
}
