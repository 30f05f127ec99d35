package runner

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/source"
)

// DefaultKubeletAddress is where a kubelet listens unless it was told otherwise.
const DefaultKubeletAddress = "127.0.0.1:10250"

// Environment is where the runner finds things.
type Environment struct {
	Host Host
	// StorageDir is the host directory, as this process sees it.
	StorageDir string
	// MemoryDir, if set, is where a census is taken when the host directory takes nothing.
	MemoryDir string
	// KeepOthers leaves other runs alone, whatever their size and age.
	KeepOthers bool
	Kubelet    KubeletAccess
	// Scripts finds the administrator's scripts. Without it there are only the built-in ones.
	Scripts ScriptSource
	// BucketKeysDir and BucketCADir hold the files of a Secret and a ConfigMap.
	BucketKeysDir, BucketCADir string
	// History, if it is kept, is saved with each collection.
	History History
	// Log gets a copy of runner.log.
	Log io.Writer

	// tuning is nil outside tests.
	tuning *tuning
}

// Host is the node's files and processes, as this process sees them. The zero Host says
// that there is no node's file system to read, which leaves only the kubelet to collect from.
type Host struct {
	// Root is where the node's file system is mounted.
	Root string
	// Proc is a /proc that shows the node's processes.
	Proc string
}

// KubeletAccess is how the runner proves itself to a kubelet, and a kubelet to it.
// Every field is optional.
type KubeletAccess struct {
	// TokenFile holds a bearer token. It is read for each request, as it rotates.
	TokenFile string
	// ClientCertificate is an alternative to a token.
	ClientCertificate *tls.Certificate
	// CAFile holds the cluster's CA.
	CAFile string
	// APIServer is the URL to go through when the kubelet cannot be used directly.
	APIServer string
	// Transport, if set, reaches the API server in place of all the credentials above.
	Transport http.RoundTripper
}

// ScriptSource returns the text of one of the administrator's scripts, or fs.ErrNotExist.
type ScriptSource func(v1alpha2.ScriptName) ([]byte, error)

// ScriptsIn finds each script in dir, under its name.
func ScriptsIn(dir string) ScriptSource {
	return func(name v1alpha2.ScriptName) ([]byte, error) { return os.ReadFile(filepath.Join(dir, string(name))) }
}

// tuning is what only tests change.
type tuning struct {
	sources  func(source.FindScript) []collect.Source
	timeouts collect.Timeouts
	// bucketOutage is how long an upload waits for the bucket to come back.
	bucketOutage time.Duration
	rules        []diagnosis.Rule
	// rulesTimeout is how long the answer waits for the causes, on a node that is on time.
	rulesTimeout time.Duration
}

func defaultTuning() *tuning {
	return &tuning{
		sources: source.All, timeouts: collect.DefaultTimeouts(), bucketOutage: 75 * time.Second,
		rules: diagnosis.Rules, rulesTimeout: 5 * time.Second,
	}
}
