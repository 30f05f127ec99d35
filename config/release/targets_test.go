// Package release_test checks the targets of config/release.mk. Stand-ins take the place
// of the programs that need a container engine.
package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// standIn answers as kind, kubectl, docker and podman do, and logs each call.
const standIn = `#!/bin/sh
call="${0##*/} $*"
case $call in
"kind get kubeconfig --name absent") exit 1 ;;
"kind get kubeconfig --name "*) echo "kubeconfig-of-$4" ;;
"docker image inspect "*) echo "sha256:$IMAGE_ID" ;;
"podman image inspect "*) echo "$IMAGE_ID" ;;
*" save --output "*) echo "$4" >"$3" ;;
"kind load image-archive "*) call="$call <$(cat "$3")>" ;;
"kubectl "*"kustomize "*) echo "image: node-observability-operator" ;;
"kubectl "*"-f -") call="$call <$(cat)>" ;;
esac
case $call in kubectl*) call="$call @$(cat "$KUBECONFIG")" ;; esac
echo "$call" >>"$CALLS"
`

// runMake returns the stand-ins' calls, and what make printed.
func runMake(t *testing.T, args ...string) (calls []string, output string, err error) {
	g, dir := NewWithT(t), filepath.Join(t.TempDir(), "with space")
	g.Expect(os.Mkdir(dir, 0o755)).To(Succeed())
	for name, content := range map[string]string{
		"kind": standIn, "kubectl": standIn, "docker": standIn, "podman": standIn, "calls": "", "current": "production",
	} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755)).To(Succeed())
	}
	cmd := exec.Command("make", append([]string{"-C", "../..", "VERSION=v1.2.3"}, args...)...)
	cmd.Env = []string{
		"PATH=" + dir + ":" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir,
		"CALLS=" + filepath.Join(dir, "calls"), "KUBECONFIG=" + filepath.Join(dir, "current"),
	}
	printed, err := cmd.CombinedOutput()
	log, logErr := os.ReadFile(filepath.Join(dir, "calls"))
	g.Expect(logErr).NotTo(HaveOccurred())
	return strings.FieldsFunc(string(log), func(r rune) bool { return r == '\n' }), string(printed), err
}

func TestKindDeploy(t *testing.T) {
	for engine, id := range map[string]string{"docker": "0123456789ab", "podman": "ba9876543210"} {
		g, image := NewWithT(t), "localhost/node-observability-operator:kind-"+id
		calls, output, err := runMake(t, "kind-deploy", "CONTAINER_ENGINE="+engine, "KIND_CLUSTER=work", "IMAGE_ID="+id+"cdef",
			"IMG=registry.example.com/other:v1", "IMAGE_PLATFORMS=linux/amd64 linux/arm64")
		g.Expect(err).NotTo(HaveOccurred(), output)
		g.Expect(calls[:6]).To(HaveExactElements(
			"kind get kubeconfig --name work",
			And(HavePrefix(engine+" build --build-arg VERSION=v1.2.3 "), HaveSuffix(" --tag localhost/node-observability-operator:kind .")),
			HavePrefix(engine+" image inspect "),
			engine+" tag localhost/node-observability-operator:kind "+image,
			HavePrefix(engine+" save "),
			And(HavePrefix("kind load image-archive "), HaveSuffix(" --name work <"+image+">")),
		))
		g.Expect(calls[6:]).To(And(
			HaveEach(And(HavePrefix("kubectl --context=kind-work "), HaveSuffix(" @kubeconfig-of-work"))),
			ContainElement(And(ContainSubstring(" apply "), ContainSubstring("<image: "+image+">"))),
		))
		g.Expect(calls[len(calls)-1]).To(ContainSubstring("rollout status"))
	}
}

func TestKindDeployDoesNothingWithoutItsCluster(t *testing.T) {
	for setting, want := range map[string]string{
		"KIND_CLUSTER=absent": "kind create cluster --name absent",
		"KIND=no-such-kind":   "no-such-kind is not installed",
	} {
		g := NewWithT(t)
		calls, output, err := runMake(t, "kind-deploy", setting)
		g.Expect(err).To(HaveOccurred())
		g.Expect(output).To(ContainSubstring(want))
		g.Expect(calls).To(BeEmpty())
	}
}

func TestDistRefusesToShipTheLocalImage(t *testing.T) {
	g := NewWithT(t)
	calls, output, err := runMake(t, "dist", "PACKAGER=kind")
	g.Expect(err).To(HaveOccurred())
	g.Expect(output).To(ContainSubstring("Set IMG"))
	g.Expect(calls).To(BeEmpty())

	_, output, err = runMake(t, "dist", "PACKAGER=true", "IMG=example.com/op:v1")
	g.Expect(err).NotTo(HaveOccurred(), output)
}

func TestEachEngineBuildsAndPushesBothArchitectures(t *testing.T) {
	for _, c := range []struct{ target, image, flags, context string }{
		{"container", "example.com/op:v1", "--build-arg VERSION=v1.2.3 --build-arg BASE_IMAGE=base", "."},
		{"bundle", "example.com/bundle:v1", "--file bin/olm/bundle.Dockerfile", "bin/olm/bundle"},
		{"index-image", "example.com/index:v1", "--file config/olm/catalog.Dockerfile --build-arg OPM_IMAGE=opm", "bin/olm/catalog"},
	} {
		build, named := " build "+c.flags+" --platform=linux/amd64,linux/arm64 ", c.image+" "+c.context
		for engine, want := range map[string][]string{
			"docker": {"docker" + build + "--tag " + named, "docker push " + c.image},
			"podman": {
				"podman manifest rm " + c.image,
				"podman" + build + "--build-arg BUILDPLATFORM=linux/" + runtime.GOARCH + " --manifest " + named,
				"podman manifest push --all " + c.image + " docker://" + c.image,
			},
		} {
			g := NewWithT(t)
			calls, output, err := runMake(t, c.target+"-build", c.target+"-push", "PACKAGER=true", "CONTAINER_ENGINE="+engine,
				"IMG=example.com/op:v1", "BUNDLE_IMG=example.com/bundle:v1", "INDEX_IMG=example.com/index:v1",
				"REVISION=", "BASE_IMAGE=base", "OPM_IMAGE=opm", "IMAGE_PLATFORMS=linux/amd64, linux/arm64")
			g.Expect(err).NotTo(HaveOccurred(), output)
			g.Expect(calls).To(Equal(want))
		}
	}
}
