package main

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kustomize/api/resource"
)

// clusterServiceVersion is the part of OLM's type that we use. OLM's own module would
// raise the versions of our dependencies, so only config/olm/validate imports it.
type clusterServiceVersion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		listing `json:",inline"`
		Version string          `json:"version"`
		Icon    []icon          `json:"icon"`
		CRDs    crdDescriptions `json:"customresourcedefinitions"`
		Install struct {
			Strategy string `json:"strategy"`
			Spec     struct {
				Deployments        []deployment `json:"deployments"`
				ClusterPermissions []permission `json:"clusterPermissions"`
			} `json:"spec"`
		} `json:"install"`
		RelatedImages []relatedImage `json:"relatedImages"`
	} `json:"spec"`
}

// listing is what a CSV and its entry in a catalog spell alike.
type listing struct {
	DisplayName    string          `json:"displayName"`
	Description    string          `json:"description"`
	Keywords       []string        `json:"keywords"`
	Maturity       string          `json:"maturity"`
	MinKubeVersion string          `json:"minKubeVersion"`
	Provider       json.RawMessage `json:"provider"`
	InstallModes   json.RawMessage `json:"installModes"`
}

type icon struct {
	Data      []byte `json:"base64data"`
	MediaType string `json:"mediatype"`
}

type crdDescriptions struct {
	Owned []struct {
		Name              string          `json:"name"`
		Kind              string          `json:"kind"`
		Version           string          `json:"version"`
		DisplayName       string          `json:"displayName"`
		Description       string          `json:"description"`
		SpecDescriptors   json.RawMessage `json:"specDescriptors,omitempty"`
		StatusDescriptors json.RawMessage `json:"statusDescriptors,omitempty"`
	} `json:"owned"`
}

type deployment struct {
	Name   string                `json:"name"`
	Labels map[string]string     `json:"label"`
	Spec   appsv1.DeploymentSpec `json:"spec"`
}

type permission struct {
	ServiceAccountName string              `json:"serviceAccountName"`
	Rules              []rbacv1.PolicyRule `json:"rules"`
}

type relatedImage struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

func (c *clusterServiceVersion) describe(r *release, examples string, svg []byte) {
	c.Name, c.Spec.Version = r.csvName(), r.version
	c.Spec.Icon = []icon{{svg, "image/svg+xml"}}
	c.Annotations["alm-examples"] = examples
	c.Annotations["containerImage"] = r.image.whole
	c.Annotations["olm.skipRange"] = r.skipRange()
	c.Spec.RelatedImages = []relatedImage{{"manager", r.image.whole}, {"agent", r.image.whole}}
}

// suggestNamespace has OpenShift's console offer to create a namespace, labels and all.
func (c *clusterServiceVersion) suggestNamespace(namespace *resource.Resource) error {
	labels := namespace.GetLabels()
	delete(labels, versionLabel) // OLM would never update it.
	if err := namespace.SetLabels(labels); err != nil {
		return err
	}
	template, err := namespace.MarshalJSON()
	c.Annotations["operatorframework.io/suggested-namespace"] = namespace.GetName()
	c.Annotations["operatorframework.io/suggested-namespace-template"] = string(template)
	return err
}

// addDeployment names the nodes' image in a variable, which is where tools that pin or mirror images look.
func (c *clusterServiceVersion) addDeployment(object *resource.Resource, nodeImage string) error {
	d, err := convert[appsv1.Deployment](object)
	if err != nil {
		return err
	}
	manager := &d.Spec.Template.Spec.Containers[0]
	manager.Env = append(manager.Env, corev1.EnvVar{Name: "RELATED_IMAGE_AGENT", Value: nodeImage})
	install := &c.Spec.Install.Spec
	install.Deployments = append(install.Deployments, deployment{d.Name, d.Labels, d.Spec})
	return nil
}
