package main

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner"
)

// standaloneNamespace takes the place of a Run's namespace in the layout.
const standaloneNamespace = "standalone"

type collectFlags struct {
	spec                  v1alpha2.RunSpec
	targets, profiles     []string
	preset                string
	scripts               []string
	scriptFiles           scriptFiles
	allowSignal           bool
	sampling              v1alpha2.SamplingSettings
	name, node, dir       string
	maxSize               resource.QuantityValue
	hostRoot, socket      string
	kubelet               string
	access                runner.KubeletAccess
	clientCert, clientKey string
}

func collectCommand(outcome *v1alpha2.Outcome) *cobra.Command {
	defaults := v1alpha2.DefaultSettings().Storage.HostPath
	f := collectFlags{maxSize: resource.QuantityValue{Quantity: *defaults.MaxSize}}
	cmd := &cobra.Command{
		Use:   "collect",
		Short: "Profile this host, with no cluster",
		Long: `Profile this host's kubelet and container runtime, and print the folder that holds the files.
With a census, it also names the causes that it finds, on standard error.
It needs root, and for the kubelet a token or a client certificate. It removes no earlier run.
Ctrl-C keeps what was collected. It exits 0 when complete, 2 when partial, and 1 otherwise.`,
		Example: `  runner collect --target runtime
  runner collect --preset hang --allow-signal
  runner collect --duration 10s --profile census,stacks
  runner collect --script metrics --script ./mine.sh
  runner collect --duration 2m --profile cpu,stacks --token-file token`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			assignment, err := f.assignment()
			if err != nil {
				return err
			}
			env, err := f.environment(cmd)
			if err != nil {
				return err
			}
			answer := runner.Run(cmd.Context(), assignment, env)
			*outcome = answer.Outcome()
			explain(cmd, answer, assignment.Node.Name)
			folder := filepath.Join(f.dir, artifact.NodeFolder(assignment.Run.Folder(), assignment.Node.Name))
			if _, err := os.Stat(folder); err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), folder)
			}
			return nil
		},
	}
	hostname, _ := os.Hostname()
	flags := cmd.Flags()
	flags.DurationVar(&f.spec.Duration.Duration, "duration", 30*time.Second, "how long the timed profiles and the scripts last: whole seconds, from 1s to 4h")
	flags.StringSliceVar(&f.targets, "target", nil, "kubelet or runtime (default both)")
	flags.StringSliceVar(&f.profiles, "profile", nil, "cpu, heap, goroutine, allocs, block, mutex, trace, stacks, census or nodecpu (default the first three, and a census without logs)")
	flags.StringVar(&f.preset, "preset", "", "cpu, memory or hang: adds the profiles that suit that symptom")
	flags.StringSliceVar(&f.scripts, "script", nil, "metrics, network-metrics or a file; alone, it takes no profiles")
	flags.BoolVar(&f.allowSignal, "allow-signal", false, "take the stacks of a runtime that has profiling off by sending it SIGUSR1")
	flags.BoolVar(&f.sampling.Disabled, "no-sampling", false, "use no perf events, not even for the CPU profile of a daemon that has profiling off")
	flags.StringVarP(&f.dir, "dir", "d", defaults.Path, "directory to write the run's folder in")
	flags.Var(&f.maxSize, "max-size", "the most that this run may write")
	flags.StringVar(&f.name, "name", "collect", "the run's name")
	flags.StringVar(&f.node, "node", strings.ToLower(hostname), "the node's name")
	flags.StringVar(&f.hostRoot, "host-root", "/", "where the host's file system is, when run in a container")
	flags.StringVar(&f.socket, "runtime-socket", "", "the runtime's socket, or containerd's debug socket (default detected)")
	flags.StringVar(&f.kubelet, "kubelet", runner.DefaultKubeletAddress, "the kubelet's host and port")
	flags.StringVar(&f.access.TokenFile, "token-file", "", "file with a bearer token for the kubelet")
	flags.StringVar(&f.clientCert, "client-cert", "", "file with a client certificate for the kubelet")
	flags.StringVar(&f.clientKey, "client-key", "", "file with that certificate's key (default the same file)")
	flags.StringVar(&f.access.CAFile, "ca-file", "", "file with the CA that signed the kubelet's certificate (default match the kubelet's own file)")
	return cmd
}

func (f *collectFlags) assignment() (*protocol.Assignment, error) {
	var err error
	if f.spec.Targets, err = v1alpha2.ParseTargets(f.targets); err != nil {
		return nil, fmt.Errorf("--target: %w", err)
	}
	if f.spec.Profiles, err = v1alpha2.ParseProfiles(f.profiles); err != nil {
		return nil, fmt.Errorf("--profile: %w", err)
	}
	if f.preset != "" {
		profiles, err := v1alpha2.ParsePreset(f.preset)
		if err != nil {
			return nil, fmt.Errorf("--preset: %w", err)
		}
		f.spec.Profiles = append(f.spec.Profiles, profiles...)
	}
	if f.spec.Scripts, f.scriptFiles, err = parseScripts(f.scripts); err != nil {
		return nil, fmt.Errorf("--script: %w", err)
	}
	if err := v1alpha2.CheckDuration(f.spec.Duration.Duration); err != nil {
		return nil, fmt.Errorf("--duration: %w", err)
	}
	if problems := validation.IsDNS1123Label(f.name); len(problems) > 0 {
		return nil, fmt.Errorf("--name: %s", problems[0])
	}
	if err := artifact.CheckName(f.node); err != nil {
		return nil, fmt.Errorf("--node: %w", err)
	}
	if f.maxSize.CmpInt64(1<<20) < 0 || f.maxSize.CmpInt64(1<<50) > 0 {
		return nil, fmt.Errorf("--max-size: %s is not from 1Mi to 1Pi", &f.maxSize)
	}
	address := strings.TrimSuffix(strings.TrimPrefix(f.kubelet, "https://"), "/")
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("--kubelet: %q is not a host and a port, such as %s", f.kubelet, runner.DefaultKubeletAddress)
	}
	id := make([]byte, 16)
	rand.Read(id)
	return &protocol.Assignment{
		Run:        artifact.Run{Namespace: standaloneNamespace, Name: f.name, UID: fmt.Sprintf("%x", id), Created: time.Now().UTC().Truncate(time.Second)},
		Node:       protocol.Node{Name: f.node, KubeletAddress: address},
		Collection: f.spec.Collection(v1alpha2.TypeCRIOKubelet),
		Storage:    v1alpha2.Storage{HostPath: v1alpha2.HostPathStorage{Path: f.dir, MaxSize: &f.maxSize.Quantity}},
		Runtime:    v1alpha2.RuntimeSettings{Socket: f.socket, AllowSignal: f.allowSignal},
		Sampling:   f.sampling,
	}, nil
}

func (f *collectFlags) environment(cmd *cobra.Command) (runner.Environment, error) {
	for flag, file := range map[string]string{"--token-file": f.access.TokenFile, "--ca-file": f.access.CAFile, "--host-root": f.hostRoot} {
		if _, err := os.Stat(file); file != "" && err != nil {
			return runner.Environment{}, fmt.Errorf("%s: %w", flag, err)
		}
	}
	if f.clientCert != "" || f.clientKey != "" {
		certificate, err := tls.LoadX509KeyPair(f.clientCert, cmp.Or(f.clientKey, f.clientCert))
		if err != nil {
			return runner.Environment{}, fmt.Errorf("--client-cert and --client-key: %w", err)
		}
		f.access.ClientCertificate = &certificate
	}
	return runner.Environment{
		Host:       runner.Host{Root: f.hostRoot, Proc: "/proc"},
		StorageDir: f.dir,
		MemoryDir:  runner.DefaultMemoryDir,
		KeepOthers: true,
		Kubelet:    f.access,
		Scripts:    f.scriptFiles.read,
		Log:        cmd.ErrOrStderr(),
	}, nil
}
