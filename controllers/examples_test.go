package controllers_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"
)

// example is one YAML document that a user may copy.
type example struct{ where, text string }

var (
	fenced  = regexp.MustCompile("(?ms)^( *)```(\\S*)[^\n]*\n(.*?)^ *```")
	heredoc = regexp.MustCompile(`(?m)<<-? *['"]?(\w+)['"]?.*\n`)
	// objectLine betrays an object in a block that is not marked as YAML.
	objectLine = regexp.MustCompile(`(?m)^\s*apiVersion:`)
)

// yamlIn returns a page's YAML blocks, and the objects in its other blocks and their here-documents.
func yamlIn(name, page string) (found []example) {
	for _, at := range fenced.FindAllStringSubmatchIndex(page, -1) {
		where := fmt.Sprintf("%s:%d", name, 1+strings.Count(page[:at[0]], "\n"))
		indent, language := page[at[2]:at[3]], strings.ToLower(page[at[4]:at[5]])
		block := strings.ReplaceAll("\n"+page[at[6]:at[7]], "\n"+indent, "\n")[1:]
		if language == "yaml" || language == "yml" {
			found = append(found, example{where, block})
			continue
		}
		for start := heredoc.FindStringSubmatchIndex(block); start != nil; start = heredoc.FindStringSubmatchIndex(block) {
			body, rest, _ := strings.Cut(block[start[1]:], "\n"+block[start[2]:start[3]]+"\n")
			if objectLine.MatchString(body) {
				found = append(found, example{where, body})
			}
			block = block[:start[0]] + "\n" + rest
		}
		if objectLine.MatchString(block) {
			found = append(found, example{where, block})
		}
	}
	return found
}

// examplesUnder returns every document of the YAML files and the pages under some paths of the checkout.
func examplesUnder(paths ...string) (found []example) {
	checkout := os.DirFS("..")
	for _, path := range paths {
		Expect(fs.WalkDir(checkout, path, func(name string, _ fs.DirEntry, err error) error {
			extension := filepath.Ext(name)
			if err != nil || filepath.Base(name) == "kustomization.yaml" || extension != ".md" && extension != ".yaml" {
				return err
			}
			content, err := fs.ReadFile(checkout, name)
			streams := []example{{name, string(content)}}
			if extension == ".md" {
				streams = yamlIn(name, string(content))
			}
			for _, stream := range streams {
				found = append(found, stream.documents()...)
			}
			return err
		})).To(Succeed())
	}
	return found
}

func (e example) documents() (documents []example) {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(e.text)))
	for {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents
		}
		Expect(err).NotTo(HaveOccurred(), e.where)
		documents = append(documents, example{e.where, string(text)})
	}
}

// check takes the example for an object if it looks like one, and otherwise for the chart's values.
func (e example) check(ctx context.Context) error {
	var object unstructured.Unstructured
	if err := yaml.UnmarshalStrict([]byte(e.text), &object.Object); err != nil {
		return err
	}
	if object.GetAPIVersion() == "" {
		if err := checkValues(e.text); err != nil {
			return fmt.Errorf("it is neither a whole object nor valid values for the chart: %w", err)
		}
		return nil
	}
	if slices.Contains(foreignGroups, object.GroupVersionKind().Group) {
		serveForeign(&object)
	}
	return dryRun(ctx, &object)
}

// dryRun does what `kubectl create --dry-run=server --validate=strict` does.
func dryRun(ctx context.Context, object client.Object) error {
	object.SetNamespace(cmp.Or(object.GetNamespace(), namespace)) // The server drops it from a kind that has none.
	home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.GetNamespace()}}
	Expect(client.IgnoreAlreadyExists(api.Create(ctx, home))).To(Succeed())
	// The server looks for a namesake last, so that error means that the object is valid.
	return client.IgnoreAlreadyExists(api.Create(ctx, object, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)))
}

// checkValues lays values over the chart's own and checks them against its schema, as Helm does.
func checkValues(values string) error {
	schema, err := jsonschema.NewCompiler().Compile("../config/helm/values.schema.json")
	Expect(err).NotTo(HaveOccurred())
	defaults, err := os.ReadFile("../config/helm/values.yaml")
	Expect(err).NotTo(HaveOccurred())
	asJSON := func(text []byte) []byte {
		converted, err := yaml.YAMLToJSON(text)
		Expect(err).NotTo(HaveOccurred())
		return converted
	}
	merged, err := jsonpatch.MergePatch(asJSON(defaults), asJSON([]byte(values)))
	Expect(err).NotTo(HaveOccurred())
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(merged))
	Expect(err).NotTo(HaveOccurred())
	return schema.Validate(document)
}

// foreignGroups have CRDs that others ship. Any other group that the server lacks is a mistake.
var foreignGroups = []string{"machineconfiguration.openshift.io", "security.openshift.io", "monitoring.coreos.com", "operators.coreos.com"}

// serveForeign installs the CRD of an object's kind, or skips the spec if it is not at hand. It moves
// both to a group of their own, or other specs would take the cluster for OpenShift.
func serveForeign(object *unstructured.Unstructured) {
	const folder = "../../shared/openshift-crds"
	kind, found := object.GroupVersionKind(), envtest.CRDInstallOptions{Paths: []string{folder}}
	Expect(envtest.ReadCRDFiles(&found)).To(Succeed())
	at := slices.IndexFunc(found.CRDs, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind
	})
	if at < 0 {
		Skip(fmt.Sprintf("NOT CHECKED: %s has no CRD for %s.", folder, kind.GroupKind()))
	}
	crd := found.CRDs[at]
	kind.Group += ".test"
	crd.Name, crd.Spec.Group = crd.Name+".test", kind.Group
	object.SetGroupVersionKind(kind)
	install := envtest.CRDInstallOptions{CRDs: found.CRDs[at : at+1], MaxTime: time.Minute}
	Expect(envtest.InstallCRDs(cluster, install)).Error().NotTo(HaveOccurred())
}

var _ = Describe("An example", func() {
	for _, e := range examplesUnder("config/samples", "README.md", "docs") {
		It("is valid: "+e.where, func(ctx context.Context) { Expect(e.check(ctx)).To(Succeed(), e.text) })
	}

	const run = "apiVersion: nodeobservability.olm.openshift.io/v1alpha2\nkind: NodeObservabilityRun\nmetadata: {name: a}\n"
	DescribeTable("that is wrong is found and refused", func(ctx context.Context, page, want string) {
		found := yamlIn("page.md", page)
		Expect(found).To(HaveLen(1))
		Expect(found[0].check(ctx)).To(MatchError(ContainSubstring(want)))
	},
		Entry("a fragment", "```yaml\nspec: {}\n```\n", "neither a whole object"),
		Entry("a misspelled value", "```yaml\nimage: {tags: v1}\n```\n", "'tags' not allowed"),
		Entry("an unknown field", "```yaml\n"+run+"spec: {node: a}\n```\n", `unknown field "spec.node"`),
		Entry("a field twice", "```yml\n"+run+"spec: {}\nspec: {}\n```\n", "already set"),
		Entry("a misspelled kind", "```yaml\n"+strings.Replace(run, "Run", "Ran", 1)+"```\n", "no matches for kind"),
		Entry("in a list", "1. Apply:\n   ```yaml\n   "+strings.ReplaceAll(run, "\n", "\n   ")+"spec: {node: a}\n   ```\n", "spec.node"),
		Entry("in a here-document", "```sh\nkubectl apply -f - <<'END'\n"+run+"spec: {node: a}\nEND\nkubectl get nobr\n```\n", "spec.node"),
		Entry("in an unmarked block", "```\n"+run+"spec: {node: a}\n```\n", "spec.node"),
	)
})
