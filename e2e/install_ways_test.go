package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/config/olm/olmtest"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/testtools"
)

// release is a folder outside the checkout with one version's files.
type release struct{ dir, version string }

func makeCommand(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "make", append([]string{"--directory=" + checkout}, args...)...)
}

func makeRelease(ctx context.Context, version, image string, moreTargets ...string) release {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	mustRun(makeCommand(ctx, append(moreTargets, "dist-manifests", "dist-chart", "bundle",
		"VERSION=v"+version, "IMG="+image, "DIST="+dir, "OLM_DIR="+dir, "PLATFORMS=linux/"+runtime.GOARCH)...))
	return release{dir, version}
}

func (r release) file(name string) string { return filepath.Join(r.dir, name) }

func (r release) pluginArchive() string {
	return r.file(fmt.Sprintf("kubectl-nodeobs_v%s_linux_%s.tar.gz", r.version, runtime.GOARCH))
}

// unpackPlugin puts the plugin first on PATH.
func (r release) unpackPlugin(ctx context.Context) {
	GinkgoHelper()
	bin := GinkgoT().TempDir()
	mustRun(exec.CommandContext(ctx, "tar", "-xzf", r.pluginArchive(), "-C", bin))
	GinkgoT().Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// installer takes the steps of one part of docs/install.md.
type installer interface {
	namespace() string
	install(context.Context, release)
	upgrade(context.Context, release)
	uninstall(context.Context, release)
}

// pipeToKubectl gives objects to a verb such as apply.
func pipeToKubectl(ctx context.Context, objects string, args ...string) {
	GinkgoHelper()
	cmd := plainKubectl(ctx, append(args, "--filename=-")...)
	cmd.Stdin = strings.NewReader(objects)
	mustRun(cmd)
}

type byManifests struct{}

func (byManifests) namespace() string { return namespace }

func (byManifests) install(ctx context.Context, r release) {
	mustRun(plainKubectl(ctx, "apply", "--filename="+r.file("install.yaml")))
}

func (m byManifests) upgrade(ctx context.Context, r release) { m.install(ctx, r) }

func (byManifests) uninstall(ctx context.Context, r release) {
	mustRun(plainKubectl(ctx, "delete", "--filename="+r.file("install.yaml")))
}

// byHelm is a version of Helm. It turns on the agent and the bucket.
type byHelm string

func (byHelm) namespace() string { return "by-helm" }

func (h byHelm) command(ctx context.Context, args ...string) *exec.Cmd {
	GinkgoHelper()
	return newHelm(ctx, string(h), h.namespace()).command(ctx, args...)
}

// helmClient is Helm in one namespace, with a home folder of its own.
type helmClient struct{ program, home, namespace string }

func newHelm(ctx context.Context, version, namespace string) helmClient {
	GinkgoHelper()
	program, err := testtools.Helm(ctx, version)
	Expect(err).NotTo(HaveOccurred())
	return helmClient{program, GinkgoT().TempDir(), namespace}
}

func (h helmClient) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, h.program, append(args, "--namespace="+h.namespace)...)
	cmd.Env = []string{"HOME=" + h.home, "KUBECONFIG=" + dev.Kubeconfig()}
	return cmd
}

func (r release) chart() string { return r.file("node-observability-operator-" + r.version + ".tgz") }

func (h byHelm) install(ctx context.Context, r release) {
	store := dev.ObjectStore()
	notes := mustRun(h.command(ctx, "install", "nodeobs", r.chart(), "--create-namespace", "--set=settings.agent.enabled=true",
		"--set=settings.storage.s3.endpoint="+store.Endpoint, "--set=settings.storage.s3.bucket="+store.Bucket,
		"--set=settings.storage.s3.credentialsSecret=keys", "--set-string=settings.storage.s3.prefix=007"))
	Expect(notes).To(ContainSubstring("kubectl label namespace by-helm --overwrite pod-security.kubernetes.io/enforce=privileged"))
	kubectl(ctx, "--namespace="+h.namespace(), "create", "secret", "generic", "keys",
		"--from-literal=AWS_ACCESS_KEY_ID="+store.AccessKey, "--from-literal=AWS_SECRET_ACCESS_KEY="+store.SecretKey)
	awaitSettings(ctx, "Ready")
	awaitSettings(ctx, "StorageReady")

	By("being stopped by an older CRD, until it is upgraded as the message says")
	kubectl(ctx, "patch", "crd", "nodeobservabilityschedules.nodeobservability.olm.openshift.io", "--type=json",
		`--patch=[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/lastMissedTime"}]`)
	Expect(output(h.command(ctx, "upgrade", "nodeobs", r.chart()))).Error().To(MatchError(ContainSubstring("helm show crds CHART | kubectl apply --server-side --force-conflicts -f -")))
	pipeToKubectl(ctx, mustRun(h.command(ctx, "show", "crds", r.chart())), "apply", "--server-side", "--force-conflicts")
}

func (h byHelm) upgrade(ctx context.Context, r release) {
	mustRun(h.command(ctx, "upgrade", "nodeobs", r.chart(), "--reuse-values"))
}

func (h byHelm) uninstall(ctx context.Context, r release) {
	mustRun(h.command(ctx, "uninstall", "nodeobs"))
	Eventually(ctx, kubectl).WithArguments("--namespace="+h.namespace(), "get", "daemonsets,deployments", "--output=name").Should(BeEmpty())
	Expect(kubectl(ctx, "--namespace="+h.namespace(), "get", "nobr", "--output=name")).NotTo(BeEmpty(), "The Runs stay until their CRD goes.")
	pipeToKubectl(ctx, mustRun(h.command(ctx, "show", "crds", r.chart())), "delete")
	kubectl(ctx, "delete", "namespace", h.namespace())
}

// byOLM applies a bundle as OLM would, in a namespace other than the suggested one.
type byOLM struct{}

func (byOLM) namespace() string { return "by-olm" }

func (o byOLM) install(ctx context.Context, r release) {
	kubectl(ctx, "create", "namespace", o.namespace())
	o.upgrade(ctx, r)
}

func (o byOLM) upgrade(ctx context.Context, r release) {
	objects, err := olmtest.Objects(r.file("bundle"), o.namespace())
	Expect(err).NotTo(HaveOccurred())
	pipeToKubectl(ctx, objects, "apply", "--server-side")
	o.deleteOwned(ctx, olmtest.OwnerLabel+"!="+managerName+".v"+r.version)
}

// deleteOwned is what OLM does when a CSV is replaced or deleted.
func (o byOLM) deleteOwned(ctx context.Context, selector string) {
	kubectl(ctx, "--namespace="+o.namespace(), "delete", "deployments,serviceaccounts,clusterroles,clusterrolebindings", "--selector="+olmtest.OwnerLabel+","+selector)
}

func (o byOLM) uninstall(ctx context.Context, r release) {
	o.deleteOwned(ctx, olmtest.OwnerLabel+"="+managerName+".v"+r.version)
	kubectl(ctx, "delete", "crds,clusterroles", "--selector=app.kubernetes.io/part-of=node-observability-operator")
	kubectl(ctx, "delete", "namespace", o.namespace())
}
