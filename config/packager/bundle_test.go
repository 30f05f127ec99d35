package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func packagedCSV(t *testing.T) *clusterServiceVersion {
	t.Helper()
	csv, err := readYAML[clusterServiceVersion](packaged(t, testImage, "bundle") + "/bundle/manifests/node-observability-operator.clusterserviceversion.yaml")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return csv
}

func TestCSVDescribesEveryKind(t *testing.T) {
	g, csv := NewWithT(t), packagedCSV(t)
	var examples []unstructured.Unstructured
	g.Expect(json.Unmarshal([]byte(csv.Annotations["alm-examples"]), &examples)).To(Succeed())
	crds := ofKind[apiextensionsv1.CustomResourceDefinition](t, decode(t, read(t, packaged(t, testImage, "manifests"), "install.yaml")), "CustomResourceDefinition")
	g.Expect(csv.Spec.CRDs.Owned).To(HaveLen(len(crds)), "Describe each CRD in config/olm/csv.yaml.")

	for _, owned := range csv.Spec.CRDs.Owned {
		g.Expect(crds).To(HaveKeyWithValue(owned.Name, HaveField("Spec.Names.Kind", owned.Kind)))
		if !strings.Contains(csv.Annotations["operators.operatorframework.io/internal-objects"], owned.Name) {
			g.Expect(slices.ContainsFunc(examples, func(e unstructured.Unstructured) bool { return e.GetKind() == owned.Kind && e.GetNamespace() == "" })).
				To(BeTrue(), "%s has no sample.", owned.Kind)
		}
		for part, text := range map[string]json.RawMessage{"spec": owned.SpecDescriptors, "status": owned.StatusDescriptors} {
			var descriptors []struct{ Path string }
			g.Expect(json.Unmarshal(text, &descriptors)).To(Succeed())
			for _, descriptor := range descriptors {
				at := crds[owned.Name].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties[part]
				for field := range strings.SplitSeq(descriptor.Path, ".") {
					at = at.Properties[field]
				}
				g.Expect(at.Type).NotTo(BeEmpty(), "%s has no %s.%s.", owned.Kind, part, descriptor.Path)
			}
		}
	}
}

func TestCSVSuggestsAPrivilegedNamespace(t *testing.T) {
	g := NewWithT(t)
	var namespace corev1.Namespace
	g.Expect(json.Unmarshal([]byte(packagedCSV(t).Annotations["operatorframework.io/suggested-namespace-template"]), &namespace)).To(Succeed())
	g.Expect(namespace.Name).To(Equal(v1alpha2.DefaultNamespace))
	g.Expect(namespace.Labels).To(HaveKeyWithValue("pod-security.kubernetes.io/enforce", "privileged"))
	g.Expect(namespace.Annotations).To(HaveKeyWithValue("openshift.io/node-selector", ""))
}

func TestCatalogOffersWhatTheSubscriptionAsksFor(t *testing.T) {
	const bundleImage, csvName = "example.test/bundle:1", "node-observability-operator.v1.2.3"
	g := NewWithT(t)
	var (
		pkg     catalogPackage
		channel catalogChannel
		bundle  catalogBundle
	)
	entries := json.NewDecoder(strings.NewReader(read(t, packaged(t, testImage, "catalog", "--bundle-image="+bundleImage), "catalog", operatorName, "catalog.json")))
	g.Expect([]error{entries.Decode(&pkg), entries.Decode(&channel), entries.Decode(&bundle)}).To(HaveEach(Succeed()))
	wanted := ofKind[struct {
		Spec struct{ Name, Channel string }
	}](t, decode(t, read(t, "../olm/subscription.yaml")), "Subscription")[operatorName].Spec

	g.Expect([]string{pkg.Name, channel.Package, bundle.Package}).To(HaveEach(wanted.Name))
	g.Expect([]string{pkg.DefaultChannel, channel.Name}).To(HaveEach(wanted.Channel))
	g.Expect([]string{bundle.Name, packagedCSV(t).Name}).To(HaveEach(csvName))
	g.Expect(channel.Entries).To(Equal([]channelEntry{{csvName, "<1.2.3"}}))
	g.Expect(bundle.Image).To(Equal(bundleImage))
	g.Expect(bundle.RelatedImages).To(ContainElements(HaveField("Image", testImage), HaveField("Image", bundleImage)))
	g.Expect(bundle.Properties).To(ContainElement(property{"olm.package", map[string]any{"packageName": operatorName, "version": "1.2.3"}}))
}
