package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"sync"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner"
	"github.com/nodeobs/node-observability-operator/runner/agent"
)

func agentCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "agent",
		Short:  "Stay on the node, and carry out the Tasks that the operator offers",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			env, log := podEnvironment(cmd), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			var garbage garbagePace
			resident := agent.Agent{
				Namespace: os.Getenv("POD_NAMESPACE"), Node: os.Getenv("NODE_NAME"), Pod: os.Getenv("POD_NAME"), Log: log,
				Run: func(ctx context.Context, assignment *protocol.Assignment) protocol.Answer {
					garbage.addTasks(1)
					defer garbage.addTasks(-1)
					answer := runner.Run(ctx, assignment, env)
					if err := agent.Link("/", env.StorageDir, assignment); err != nil {
						log.Warn("Cannot link the files for retrieval by exec", "error", err)
					}
					return answer
				},
				AfterAnswer: debug.FreeOSMemory, // It may be days until the memory is needed again.
			}
			if resident.Namespace == "" || resident.Node == "" || resident.Pod == "" || env.Kubelet.APIServer == "" {
				return errors.New("the agent runs only in the operator's DaemonSet; by hand, use runner collect")
			}
			garbage.addTasks(0)
			agent.Preload(cmd.Context())
			// An agent that is told to stop first finishes its Tasks, whose history goes on until then.
			recording, stopRecording := context.WithCancel(context.WithoutCancel(cmd.Context()))
			defer stopRecording()
			env.History = runner.KeepHistory(recording, env.Host, log)
			resident.Meter, resident.PodUID = env.History.Meter(), types.UID(os.Getenv("POD_UID"))
			return resident.Serve(cmd.Context(), &rest.Config{
				Host:            env.Kubelet.APIServer,
				BearerTokenFile: env.Kubelet.TokenFile,
				TLSClientConfig: rest.TLSClientConfig{CAFile: env.Kubelet.CAFile},
				Proxy:           http.ProxyURL(nil), // The pod's proxy variables are for the bucket alone.
			})
		},
	}
}

// garbagePace has an idle agent collect garbage often, as it stays on every node and its heap is then
// small. While it has a Task it goes at Go's usual pace, as a Job's runner does. GOGC overrides both.
type garbagePace struct {
	mu    sync.Mutex
	tasks int
}

func (p *garbagePace) addTasks(change int) {
	const idlePercent, busyPercent = 25, 100
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.tasks += change; {
	case os.Getenv("GOGC") != "":
	case p.tasks == 0:
		debug.SetGCPercent(idlePercent)
	default:
		debug.SetGCPercent(busyPercent)
	}
}
