package runner

import (
	"bufio"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/source"
)

// The tests here run against stand-in daemons: this test binary under the daemon's
// name, serving Go's real pprof handlers. Each is a process of its own, so it has
// its own CPU profiler and its own entry in /proc, and can be frozen or killed.

const (
	daemonVariable = "RUNNER_TEST_DAEMON"
	testToken      = "s3cret-token"
)

type daemonConfig struct {
	// Socket serves profiles. Quiet is a socket that serves none, like containerd's main one.
	Socket, Quiet string
	// Port makes it serve profiles on a loopback port, even if Off is set. It has another port that serves none.
	Port bool
	// Silent is a socket that reads and never answers, like ttrpc's. Plugins is one that nothing may connect to, like NRI's.
	Silent, Plugins string
	// Certificate, a file that holds the key too, makes it a kubelet on a loopback port.
	Certificate string
	// Off is the status with which it refuses profiles, if any.
	Off int
	// Garbage is a path that answers with a web page.
	Garbage string
	// Trace, if set, is what it sends in place of its own trace.
	Trace []byte
	// Pods is the items of its list of pods.
	Pods string
	// Busy has it use CPU all the time.
	Busy bool
	// Hangs is a path that never answers.
	Hangs string
	// Dump makes it a runtime with no /debug/goroutines, which on SIGUSR1 writes its
	// goroutines to a file of this name. %d is its process ID.
	Dump string
}

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "journalctl" {
		fmt.Println(os.Args[1:])
		return
	}
	if text := os.Getenv(daemonVariable); text != "" {
		var config daemonConfig
		must(0, json.Unmarshal([]byte(text), &config))
		serveAsDaemon(config)
		return
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serveAsDaemon prints its address, then each request, and ends with its standard input.
func serveAsDaemon(config daemonConfig) {
	mux := http.NewServeMux()
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "# HELP up\nup 1") })
	mux.HandleFunc("/metrics/probes", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/pods", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"items": [%s]}`, config.Pods) })
	mux.HandleFunc("/debug/goroutines", func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery = "debug=2"
		pprof.Handler("goroutine").ServeHTTP(w, r)
	})
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{ReadTimeout: 5 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println(r.URL.RequestURI())
		switch {
		case config.Certificate != "" && r.Header.Get("Authorization") != "Bearer "+testToken:
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
		case config.Off != 0 && strings.HasPrefix(r.URL.Path, "/debug/pprof/"):
			http.Error(w, "profiling endpoint is disabled.", config.Off)
		case config.Dump != "" && r.URL.Path == "/debug/goroutines":
			http.NotFound(w, r)
		case r.URL.Path == config.Hangs:
			<-r.Context().Done()
		case r.URL.Path == config.Garbage:
			fmt.Fprint(w, "<html>\x1b[31mhello</html>")
		case config.Trace != nil && r.URL.Path == "/debug/pprof/trace":
			must(w.Write(config.Trace))
		default:
			mux.ServeHTTP(w, r)
		}
	})}

	if config.Dump != "" {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGUSR1)
		go func() {
			for range signals {
				fmt.Println("SIGUSR1")
				stacks := make([]byte, 1<<20)
				must(0, os.WriteFile(filepath.Join(os.TempDir(), fmt.Sprintf(config.Dump, os.Getpid())), stacks[:runtime.Stack(stacks, true)], 0o600))
			}
		}()
	}

	if config.Busy {
		go keepBusy()
	}
	address := "none"
	if config.Quiet != "" {
		go http.Serve(must(net.Listen("unix", config.Quiet)), http.NotFoundHandler()) //nolint:errcheck // It serves until the process ends.
	}
	if config.Socket != "" {
		go server.Serve(listenAsContainerd(config.Socket)) //nolint:errcheck // It serves until the process ends.
	}
	if config.Port {
		for _, handler := range []http.Handler{http.NotFoundHandler(), mux} {
			go http.Serve(must(net.Listen("tcp", "127.0.0.1:0")), handler) //nolint:errcheck // Likewise.
		}
	}
	if config.Silent != "" {
		go accept(listenAsContainerd(config.Silent), func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	}
	if config.Plugins != "" {
		go accept(must(net.Listen("unix", config.Plugins)), func(net.Conn) { fmt.Println("a plugin has connected") })
	}
	if config.Certificate != "" {
		pair := must(tls.LoadX509KeyPair(config.Certificate, config.Certificate))
		listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}}))
		address = listener.Addr().String()
		go server.Serve(listener) //nolint:errcheck // Likewise.
	}
	fmt.Println(address)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// keepBusy takes about a quarter of a CPU.
func keepBusy() {
	for range time.Tick(8 * time.Millisecond) {
		for began := time.Now(); time.Since(began) < 2*time.Millisecond; {
			syscall.Getppid()
		}
	}
}

func listenAsContainerd(socket string) net.Listener {
	listener := must(net.Listen("unix", socket))
	must(0, os.Chmod(socket, 0o660))
	return listener
}

func accept(listener net.Listener, handle func(net.Conn)) {
	for {
		conn := must(listener.Accept())
		handle(conn)
		_ = conn.Close()
	}
}

type standIn struct {
	*exec.Cmd
	address  string
	requests chan string
}

// node is a host's file system and a /proc that shows only the test's own daemons.
type node struct {
	*WithT
	t          *testing.T
	assignment protocol.Assignment
	env        Environment
	cgroups    nodetest.Cgroups
}

func newNode(t *testing.T, spec v1alpha2.RunSpec) *node {
	t.Parallel()
	base := must(os.MkdirTemp("", "node")) // t.TempDir is too long for a socket's path.
	t.Cleanup(func() { _ = os.RemoveAll(base) })
	if spec.Duration.Duration == 0 {
		spec.Duration = seconds(1)
	}
	n := &node{WithT: NewWithT(t), t: t}
	n.assignment = protocol.Assignment{
		Run:        artifact.Run{Namespace: "ns", Name: "run", UID: "0123456789", Created: time.Unix(1e9, 0).UTC()},
		Node:       protocol.Node{Name: "worker-1", KubeletAddress: "127.0.0.1:0"},
		Collection: spec.Collection(v1alpha2.TypeCRIOKubelet),
		Storage:    v1alpha2.DefaultSettings().Storage,
	}
	n.env = Environment{
		Host:       Host{Root: filepath.Join(base, "root"), Proc: filepath.Join(base, "proc")},
		StorageDir: filepath.Join(base, "out"),
		Kubelet:    KubeletAccess{TokenFile: filepath.Join(base, "token")},
		Log:        t.Output(),
		tuning:     defaultTuning(),
	}
	n.env.tuning.timeouts.Implied = 0 // Else each test of a daemon that fails would wait for the census.
	n.write(n.env.Kubelet.TokenFile, testToken+"\r\n")
	for _, name := range []string{"stat", "pressure", "sys"} {
		n.link("/proc/"+name, filepath.Join(n.env.Host.Proc, name))
	}
	nodetest.Write(n.env.Host.Proc+"/1/mountinfo", "2 1 0:1 / / rw - tmpfs tmpfs rw\n")
	n.cgroups = nodetest.Cgroups{Root: n.path("/sys/fs/cgroup"), Version: 2}
	n.cgroups.Set("/", nodetest.Figures{})
	return n
}

// allow gives the sources of these names another budget of time.
func (n *node) allow(limit time.Duration, names ...string) {
	all := n.env.tuning.sources
	n.env.tuning.sources = func(find source.FindScript) []collect.Source {
		sources := all(find)
		for _, name := range names {
			sources[slices.IndexFunc(sources, func(s collect.Source) bool { return s.Name == name })].Budget.Time = limit
		}
		return sources
	}
}

// askOnlyForHeap makes the next runs end at once.
func (n *node) askOnlyForHeap() {
	n.assignment.Collection.Profiles, n.assignment.Collection.CensusImplied = onlyHeap, false
}

func seconds(n int) metav1.Duration { return metav1.Duration{Duration: time.Duration(n) * time.Second} }

// path returns where a file on the node is, and makes its directory.
func (n *node) path(name string) string {
	name = filepath.Join(n.env.Host.Root, name)
	n.Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
	return name
}

func (n *node) write(name, content string) {
	n.Expect(os.WriteFile(name, []byte(content), 0o600)).To(Succeed())
}

func (n *node) link(target, name string) {
	n.Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
	n.Expect(os.Symlink(target, name)).To(Succeed())
}

func (n *node) start(name string, config daemonConfig, args ...string) *standIn {
	program := filepath.Join(n.t.TempDir(), name)
	n.link("/proc/self/exe", program) // An isolated test can no longer reach it by its path.
	d := &standIn{Cmd: exec.Command(program, args...), requests: make(chan string, 4096)}
	d.Env, d.Stderr = []string{daemonVariable + "=" + string(must(json.Marshal(config))), "TMPDIR=" + filepath.Dir(n.path("/tmp/file"))}, n.t.Output()
	must(d.StdinPipe())
	lines := bufio.NewScanner(must(d.StdoutPipe()))
	n.Expect(d.Start()).To(Succeed())
	n.t.Cleanup(d.kill)
	n.Expect(lines.Scan()).To(BeTrue(), "%s did not start", name)
	d.address = lines.Text()
	go func() {
		for lines.Scan() {
			d.requests <- lines.Text()
		}
	}()
	pid := strconv.Itoa(d.Process.Pid)
	n.link("/proc/"+pid, filepath.Join(n.env.Host.Proc, pid))
	return d
}

func (d *standIn) kill() {
	_ = d.Process.Kill()
	_ = d.Wait()
}

func (n *node) freeze(d *standIn) {
	n.Expect(d.Process.Signal(syscall.SIGSTOP)).To(Succeed())
	n.Eventually(host.Host(n.env.Host).Stopped, time.Minute).WithArguments(d.Process.Pid).Should(BeTrue())
}

// awaitRequest returns once the daemon has been asked for something with this prefix.
func (n *node) awaitRequest(d *standIn, prefix string) {
	n.Eventually(d.requests, time.Minute, time.Millisecond).Should(Receive(HavePrefix(prefix)))
}

// selfSigned writes a certificate, its throwaway CA and its key into one file, as a kubelet does.
func (n *node) selfSigned(file, host string) {
	certificates, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	n.Expect(err).NotTo(HaveOccurred())
	n.write(file, string(certificates)+string(key))
}

func (n *node) startKubelet(config daemonConfig, args ...string) *standIn {
	if config.Certificate == "" {
		config.Certificate = n.path("/var/lib/kubelet/pki/kubelet.crt")
		n.selfSigned(config.Certificate, "some-other-name")
	}
	d := n.start("kubelet", config, args...)
	n.assignment.Node.KubeletAddress = d.address
	return d
}

func (n *node) startCRIO(config daemonConfig) *standIn {
	config.Socket = n.path("/run/crio/crio.sock")
	return n.start("crio", config)
}

func (n *node) run() protocol.Answer { return Run(n.t.Context(), &n.assignment, n.env) }

// runInBackground returns a function that waits for the answer, and one that sends the runner its SIGTERM.
func (n *node) runInBackground() (answer func() protocol.Answer, stop func()) {
	ctx, cancel := context.WithCancel(n.t.Context())
	done := make(chan protocol.Answer, 1)
	go func() { done <- Run(ctx, &n.assignment, n.env) }()
	return func() protocol.Answer { return <-done }, cancel
}

func (n *node) file(name string) string {
	return filepath.Join(n.env.StorageDir, artifact.NodeFolder(n.assignment.Run.Folder(), n.assignment.Node.Name), name)
}

// manifest returns the manifest, after checking that it lists exactly what is in the folder.
func (n *node) manifest() *artifact.Manifest {
	n.t.Helper()
	file := must(os.Open(n.file(artifact.ManifestFile)))
	defer file.Close()
	manifest := must(artifact.ReadManifest(file))
	var found []artifact.File
	n.Expect(fs.WalkDir(os.DirFS(n.file("")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != artifact.ManifestFile {
			data := must(os.ReadFile(n.file(name)))
			found = append(found, artifact.File{Path: name, Size: int64(len(data)), SHA256: fmt.Sprintf("%x", sha256.Sum256(data))})
		}
		return err
	})).To(Succeed())
	listed := slices.Clone(manifest.Files)
	for i := range listed {
		listed[i].Taken, listed[i].Sampled = artifact.Interval{}, false
	}
	n.Expect(listed).To(ConsistOf(found))
	return manifest
}

// taken returns when a file was taken.
func (n *node) taken(name string) artifact.Interval {
	n.t.Helper()
	files := n.manifest().Files
	i := slices.IndexFunc(files, func(f artifact.File) bool { return f.Path == name })
	n.Expect(i).NotTo(Equal(-1), "the manifest does not list %s", name)
	return files[i].Taken
}

// profiles returns the manifest's files, without the host facts, the census and the log.
func (n *node) profiles() (names []string) {
	n.t.Helper()
	for _, f := range n.manifest().Files {
		if !strings.HasPrefix(f.Path, "host/") && !strings.HasPrefix(f.Path, "census/") && f.Path != artifact.LogFile {
			names = append(names, f.Path)
		}
	}
	return names
}

// expectFaults compares faults but for their details.
func (n *node) expectFaults(got []protocol.Fault, want ...protocol.Fault) {
	n.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(protocol.Fault{}, "Detail", "Setup"), cmpopts.EquateEmpty()); diff != "" {
		n.t.Errorf("faults (-want +got):\n%s\nin full: %+v", diff, got)
	}
}

func fault(reason v1alpha2.Reason, daemon artifact.Daemon, items ...string) protocol.Fault {
	return protocol.Fault{Reason: reason, Daemon: daemon, Items: items}
}
