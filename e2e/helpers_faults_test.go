package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// smallDisk is a file system of its own, inside a node.
type smallDisk struct{ node, dir string }

// mountSmallDisk puts a tmpfs of a size such as 4m on a directory of a node.
func mountSmallDisk(ctx context.Context, node, dir, size string) smallDisk {
	GinkgoHelper()
	onNode(ctx, node, "sh", "-c", `mkdir -p "$0" && mount -t tmpfs -o "size=$1" tmpfs "$0"`, dir, size)
	DeferCleanup(func(ctx context.Context) { onNode(ctx, node, "umount", "-l", dir) })
	return smallDisk{node, dir}
}

func (d smallDisk) filler() string { return path.Join(d.dir, "filler") }

func (d smallDisk) fill(ctx context.Context) {
	GinkgoHelper()
	_, err := output(dev.Node(d.node).Command(ctx, "dd", "if=/dev/zero", "of="+d.filler(), "bs=1M"))
	Expect(err).To(MatchError(ContainSubstring("No space left")))
}

func (d smallDisk) free() {
	GinkgoHelper()
	Expect(os.Remove(dev.Node(d.node).Path(d.filler()))).To(Succeed())
}

// What a kubelet reports of its pods.
const (
	podStatuses = "pods/status"
	podEvents   = "events"
)

// withholdReports has the API server turn away some of a kubelet's reports, until resume is
// called. That is how an overloaded kubelet looks from outside: its node is Ready and its pods
// run, and the news of them comes late. The kubelet sends a status again, and an Event never.
func withholdReports(ctx context.Context, node string, reports ...string) (resume func(context.Context)) {
	GinkgoHelper()
	name := "withhold-" + node
	policy := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [%[3]s, configmaps]}]
  validations: [{expression: "request.userInfo.username != 'system:node:%[2]s'", message: withheld}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, name, node, strings.Join(reports, ", "))
	send := func(ctx context.Context, args ...string) error {
		cmd := kubectlCommand(ctx, append(args, "--filename=-")...)
		cmd.Stdin = strings.NewReader(policy)
		_, err := output(cmd)
		return err
	}
	// No kubelet writes a ConfigMap, so a dry run of that shows harmlessly whether the policy is in force.
	probe := func(ctx context.Context) error {
		_, err := output(kubectlCommand(ctx, "create", "configmap", name, "--dry-run=server", "--as=system:node:"+node, "--as-group=system:masters"))
		return err
	}
	resume = func(ctx context.Context) {
		Eventually(ctx, send).WithArguments("delete", "--ignore-not-found").Should(Succeed())
		Eventually(ctx, probe).Should(Succeed())
	}
	DeferCleanup(resume)
	Eventually(ctx, send).WithArguments("apply").Should(Succeed())
	Eventually(ctx, probe).Should(MatchError(ContainSubstring("withheld")))
	return resume
}

// breakRunc has a node's runc fail to create any container, with a message.
func breakRunc(ctx context.Context, node, message string) {
	GinkgoHelper()
	const runc, whole = "/opt/bin/runc", "/opt/whole/runc"
	script := fmt.Sprintf(`#!/bin/sh
for argument; do
	[ "$previous" = --log ] && log=$argument
	[ "$argument" = create ] && echo '{"level":"error","msg":"%s"}' >>"$log" && exit 1
	previous=$argument
done
exec %s "$@"
`, message, whole)
	onNode(ctx, node, "sh", "-c", `mkdir -p "${1%/*}" && mv "$0" "$1" && printf %s "$2" >"$0" && chmod +x "$0"`, runc, whole, script)
	DeferCleanup(func(ctx context.Context) { onNode(ctx, node, "mv", whole, runc) })
}

// signalKubelet sends a signal, such as STOP, to a node's kubelet.
func signalKubelet(ctx context.Context, node, signal string) {
	GinkgoHelper()
	for _, pid := range processesOn(node, "/opt/bin/kubelet") {
		onNode(ctx, node, "sh", "-c", fmt.Sprintf("kill -%s %s", signal, pid))
	}
}
