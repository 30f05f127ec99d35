package v1alpha2

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Storage is where a Run's files go.
type Storage struct {
	// hostPath is the directory on each node.
	// +kubebuilder:default={}
	HostPath HostPathStorage `json:"hostPath,omitzero"`
}

// HostPathStorage is a directory on each node, and how much it may keep. The
// limits are applied on a node when a Task runs there.
type HostPathStorage struct {
	// path is the directory. It is created if it is missing.
	// +kubebuilder:default="/var/lib/node-observability"
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self.matches('^/+[^/]') && !self.matches('/[.][.]?(/|$)')",message="must be an absolute path below /, without . or .., such as /var/lib/node-observability"
	Path string `json:"path,omitempty"`

	// maxSize is the most that runs may take on a node. The oldest are removed first.
	// +kubebuilder:default="2Gi"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1048576 && self <= 1125899906842624 : isQuantity(self) && !quantity(self).isLessThan(quantity('1Mi')) && !quantity(self).isGreaterThan(quantity('1Pi'))",message="must be from 1Mi to 1Pi, written like 500Mi or 2Gi"
	MaxSize *resource.Quantity `json:"maxSize,omitempty"`

	// maxAge is how long a run stays on a node.
	// +kubebuilder:default="168h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(h|m|s))+$') && duration(self) >= duration('1s')",message="must be at least 1s, in h, m or s: write 7 days as 168h"
	MaxAge metav1.Duration `json:"maxAge,omitzero"`
}
