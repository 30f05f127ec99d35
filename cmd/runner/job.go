package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner"
)

func jobCommand(outcome *v1alpha2.Outcome) *cobra.Command {
	return &cobra.Command{
		Use:    "job",
		Short:  "Carry out the assignment that the operator put in this pod",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			assignment, err := protocol.DecodeAssignment(os.Getenv(protocol.AssignmentVariable))
			if err != nil {
				return err
			}
			answer := runner.Run(cmd.Context(), assignment, podEnvironment(cmd))
			*outcome = answer.Outcome()
			explain(cmd, answer, assignment.Node.Name)

			message := answer.Encode()
			if err := os.WriteFile(corev1.TerminationMessagePathDefault, message, 0o600); err != nil {
				// The kubelet falls back to the end of the log, so the answer can still arrive.
				return fmt.Errorf("%w\n%s", err, message)
			}
			return nil
		},
	}
}

func podEnvironment(cmd *cobra.Command) runner.Environment {
	access := runner.KubeletAccess{
		TokenFile: filepath.Join(protocol.CredentialsDir, protocol.TokenFile),
		CAFile:    filepath.Join(protocol.CredentialsDir, protocol.ClusterCAFile),
	}
	if host := os.Getenv("KUBERNETES_SERVICE_HOST"); host != "" {
		access.APIServer = "https://" + net.JoinHostPort(host, os.Getenv("KUBERNETES_SERVICE_PORT"))
	}
	return runner.Environment{
		Host:          runner.Host{Root: cmp.Or(os.Getenv(protocol.HostRootVariable), protocol.HostRoot), Proc: "/proc"},
		StorageDir:    protocol.StorageDir,
		MemoryDir:     runner.DefaultMemoryDir,
		BucketKeysDir: protocol.BucketKeysDir,
		BucketCADir:   protocol.BucketCADir,
		Kubelet:       access,
		Scripts:       runner.ScriptsIn(protocol.ScriptsDir),
		Log:           cmd.ErrOrStderr(),
	}
}

func explain(cmd *cobra.Command, answer protocol.Answer, node string) {
	for _, fault := range answer.Failures {
		cmd.PrintErrf("%s: %s\n", fault.Reason, fault.Explain(node))
	}
	for _, fault := range answer.Warnings {
		cmd.PrintErrf("Warning, %s: %s\n", fault.Reason, fault.Explain(node))
	}
	for _, cause := range answer.Causes {
		cmd.PrintErrln(strings.TrimSpace(fmt.Sprintf("Cause, %s: %s %s", cause.Kind, cause.Message, cause.Remedy)))
	}
}
