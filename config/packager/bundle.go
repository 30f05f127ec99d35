package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/kustomize/api/resource"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// channel is the package's only one.
const channel = "alpha"

// bundle is config/default in the shape that OLM wants.
type bundle struct {
	csv *clusterServiceVersion
	// manifests are the objects that OLM applies as they are.
	manifests []*resource.Resource
}

// bundle moves into the CSV only what must be there. Roles stay outside, as OLM grants
// a CSV's namespaced permissions in every namespace when an operator watches them all.
func (r *release) bundle() (*bundle, error) {
	csv, err := readYAML[clusterServiceVersion](r.source("olm/csv.yaml"))
	if err != nil {
		return nil, err
	}
	examples, err := r.examples()
	if err != nil {
		return nil, err
	}
	svg, err := os.ReadFile(r.source("olm/icon.svg"))
	if err != nil {
		return nil, err
	}
	csv.describe(r, examples, svg)
	objects, err := r.objects()
	if err != nil {
		return nil, err
	}

	b := &bundle{csv: csv, manifests: objects.Resources()}
	for _, object := range objects.Resources() {
		switch object.GetKind() {
		case "Namespace":
			b.take(object.GetKind(), object.GetName())
			err = csv.suggestNamespace(object)
		case "Deployment":
			b.take(object.GetKind(), object.GetName())
			err = csv.addDeployment(object, r.image.whole)
		case "ClusterRoleBinding":
			err = b.moveBinding(object)
		case "RoleBinding":
			err = forgetSubjectNamespaces(object)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	for _, object := range b.manifests {
		err = errors.Join(err, object.SetNamespace(""))
	}
	return b, err
}

// take removes an object from the manifests. It returns nil if there is none.
func (b *bundle) take(kind, name string) *resource.Resource {
	i := slices.IndexFunc(b.manifests, func(o *resource.Resource) bool { return o.GetKind() == kind && o.GetName() == name })
	if i < 0 {
		return nil
	}
	object := b.manifests[i]
	b.manifests = slices.Delete(b.manifests, i, i+1)
	return object
}

// moveBinding leaves a binding, its role and its accounts for OLM to make, as a
// ClusterRoleBinding must name a namespace that the bundle cannot know.
func (b *bundle) moveBinding(object *resource.Resource) error {
	binding, err := convert[rbacv1.ClusterRoleBinding](b.take(object.GetKind(), object.GetName()))
	if err != nil {
		return err
	}
	bound := b.take("ClusterRole", binding.RoleRef.Name)
	if bound == nil {
		return fmt.Errorf("a CSV can bind only a role of its own, and only once, which %s is not", binding.RoleRef.Name)
	}
	role, err := convert[rbacv1.ClusterRole](bound)
	if err != nil {
		return err
	}
	install := &b.csv.Spec.Install.Spec
	for _, account := range binding.Subjects {
		b.take(account.Kind, account.Name)
		install.ClusterPermissions = append(install.ClusterPermissions, permission{account.Name, role.Rules})
	}
	return nil
}

// forgetSubjectNamespaces makes a RoleBinding mean the accounts of whatever namespace it lands in.
func forgetSubjectNamespaces(binding *resource.Resource) error {
	subjects, err := binding.Field("subjects").Value.Elements()
	for _, subject := range subjects {
		err = errors.Join(err, subject.PipeE(kyaml.Clear("namespace")))
	}
	return err
}

// examples returns the samples of our kinds, with no namespace, as JSON.
func (r *release) examples() (string, error) {
	paths, err := filepath.Glob(r.source("samples/nodeobservability_" + v1alpha2.GroupVersion.Version + "_*.yaml"))
	if err != nil {
		return "", err
	}
	// The console offers a kind's first example, so a plain one comes before its variations.
	slices.SortFunc(paths, func(a, b string) int {
		return strings.Compare(strings.TrimSuffix(a, ".yaml"), strings.TrimSuffix(b, ".yaml"))
	})
	var samples []*kyaml.RNode
	for _, path := range paths {
		sample, err := kyaml.ReadFile(path)
		if err != nil {
			return "", err
		}
		if err := sample.SetNamespace(""); err != nil {
			return "", err
		}
		samples = append(samples, sample)
	}
	text, err := json.MarshalIndent(samples, "", "  ")
	return string(text), err
}

// bundleLabels are both the image's labels and the content of annotations.yaml.
var bundleLabels = map[string]string{
	"operators.operatorframework.io.bundle.mediatype.v1":       "registry+v1",
	"operators.operatorframework.io.bundle.manifests.v1":       "manifests/",
	"operators.operatorframework.io.bundle.metadata.v1":        "metadata/",
	"operators.operatorframework.io.bundle.package.v1":         operatorName,
	"operators.operatorframework.io.bundle.channels.v1":        channel,
	"operators.operatorframework.io.bundle.channel.default.v1": channel,
}

// writeBundle writes bundle/, and beside it a bundle.Dockerfile for that context.
func (r *release) writeBundle(out string) error {
	b, err := r.bundle()
	if err != nil {
		return err
	}
	dir := filepath.Join(out, "bundle")
	if err := os.RemoveAll(filepath.Join(dir, "manifests")); err != nil {
		return err
	}
	for _, object := range b.manifests {
		name := object.GetName() + "." + strings.ToLower(object.GetKind()) + ".yaml"
		err = errors.Join(err, writeYAML(filepath.Join(dir, "manifests", name), object))
	}
	dockerfile := "FROM scratch\nCOPY manifests /manifests/\nCOPY metadata /metadata/\n"
	for _, key := range slices.Sorted(maps.Keys(bundleLabels)) {
		dockerfile += fmt.Sprintf("LABEL %s=%s\n", key, bundleLabels[key])
	}
	return errors.Join(err,
		writeYAML(filepath.Join(dir, "manifests", operatorName+".clusterserviceversion.yaml"), b.csv),
		writeYAML(filepath.Join(dir, "metadata", "annotations.yaml"), map[string]map[string]string{"annotations": bundleLabels}),
		writeFile(dir+".Dockerfile", []byte(dockerfile)),
		openToAll(dir),
	)
}
