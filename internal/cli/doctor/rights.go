package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/config"
)

// manifest is a role or a binding, of either scope.
type manifest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Rules    []rbacv1.PolicyRule `json:"rules,omitempty"`
	RoleRef  rbacv1.RoleRef      `json:"roleRef,omitzero"`
	Subjects []rbacv1.Subject    `json:"subjects,omitempty"`
}

// grant is a binding of config/rbac, with its role.
type grant struct{ binding, role manifest }

// grants returns what an installation in a namespace gives its ServiceAccounts.
func grants(namespace string) (all []grant, _ error) {
	manifests, err := readManifests()
	if err != nil {
		return nil, err
	}
	for i := range manifests {
		if m := &manifests[i]; !strings.HasPrefix(m.Kind, "Cluster") {
			m.Namespace = namespace
		}
	}
	for _, binding := range manifests {
		if len(binding.Subjects) == 0 {
			continue
		}
		i := slices.IndexFunc(manifests, func(m manifest) bool { return m.Kind == binding.RoleRef.Kind && m.Name == binding.RoleRef.Name })
		if i < 0 {
			return nil, fmt.Errorf("config/rbac binds the %s %s, and does not hold it", binding.RoleRef.Kind, binding.RoleRef.Name)
		}
		for i := range binding.Subjects {
			binding.Subjects[i].Namespace = namespace
		}
		all = append(all, grant{binding, manifests[i]})
	}
	return all, nil
}

func readManifests() (manifests []manifest, _ error) {
	names, err := fs.Glob(config.RBAC, "rbac/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		content, err := config.RBAC.ReadFile(name)
		for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); err == nil; {
			var m manifest
			if err = decoder.Decode(&m); m.APIVersion == rbacv1.SchemeGroupVersion.String() {
				manifests = append(manifests, m)
			}
		}
		if !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("reading config/%s: %w", name, err)
		}
	}
	return manifests, nil
}

// WriteRBAC writes the roles and bindings of an installation in a namespace, for
// kubectl auth reconcile, which adds what is missing and takes nothing away.
func WriteRBAC(w io.Writer, namespace string) error {
	all, err := grants(namespace)
	if err != nil {
		return err
	}
	for _, g := range all {
		for _, m := range []manifest{g.role, g.binding} {
			encoded, err := yaml.Marshal(m)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintf(w, "---\n%s", encoded); err != nil {
				return err
			}
		}
	}
	return nil
}

// right is one verb on one resource.
type right = authorizationv1.ResourceAttributes

// rightsOf spells out what grants give a ServiceAccount.
func rightsOf(account string, all []grant) (rights []right) {
	for _, g := range all {
		if !slices.ContainsFunc(g.binding.Subjects, func(s rbacv1.Subject) bool { return s.Name == account }) {
			continue
		}
		for _, rule := range g.role.Rules {
			rights = append(rights, rightsIn(rule, g.binding.Namespace)...)
		}
	}
	return rights
}

func rightsIn(rule rbacv1.PolicyRule, namespace string) (rights []right) {
	names := rule.ResourceNames
	if len(names) == 0 {
		names = []string{""}
	}
	for _, group := range rule.APIGroups {
		for _, path := range rule.Resources {
			resource, subresource, _ := strings.Cut(path, "/")
			for _, name := range names {
				for _, verb := range rule.Verbs {
					rights = append(rights, right{Namespace: namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource, Name: name})
				}
			}
		}
	}
	return rights
}
