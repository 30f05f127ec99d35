package v1alpha2

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Storage is where a Run's files go.
type Storage struct {
	// hostPath is the directory on each node.
	// +kubebuilder:default={}
	HostPath HostPathStorage `json:"hostPath,omitzero"`

	// s3 is a bucket that gets a copy of every run, once it is safe on the node.
	S3 *S3Storage `json:"s3,omitempty"`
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

// S3Storage is a bucket in an S3-compatible store. The Secrets and the ConfigMap
// are in the operator's namespace.
//
// +kubebuilder:validation:XValidation:rule="has(self.credentialsSecret) != (has(self.workloadIdentity) && self.workloadIdentity)",message="set either credentialsSecret or workloadIdentity: true; the bucket is never used anonymously"
// +kubebuilder:validation:XValidation:rule="!has(self.nodeCredentialsSecret) || has(self.credentialsSecret)",message="nodeCredentialsSecret needs credentialsSecret, which the manager uses"
type S3Storage struct {
	// endpoint is the store's URL or host, such as https://s3.example.com. Without a
	// scheme it is HTTPS, but for port 80. Unset means Amazon S3.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self.trim().matches('^((?i)https?://)?[^/@?# ]*/*$')",message="write only the scheme, host and port, such as https://s3.example.com:9000; the bucket and the prefix have fields of their own"
	Endpoint string `json:"endpoint,omitempty"`

	// bucket is the bucket's name. It must exist.
	// +required
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9][A-Za-z0-9._-]+[A-Za-z0-9]$')",message="write only the bucket's name, without s3:// or a path: for s3://profiles/prod, write bucket: profiles and prefix: prod"
	Bucket string `json:"bucket"`

	// prefix is the folder in the bucket that holds the runs.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="!self.contains('://') && !self.matches('(^|/)[.][.]?(/|$)')",message="write a folder within the bucket, such as prod-1, without s3://, . or .."
	Prefix string `json:"prefix,omitempty"`

	// region is the bucket's region. Unset means that the store is asked.
	// +kubebuilder:validation:MaxLength=63
	Region string `json:"region,omitempty"`

	// addressing is whether the bucket's name goes in the URL's path or in its host.
	// +kubebuilder:default=Auto
	Addressing Addressing `json:"addressing,omitempty"`

	// credentialsSecret names a Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY
	// and, for temporary keys, AWS_SESSION_TOKEN.
	CredentialsSecret ObjectName `json:"credentialsSecret,omitempty"`

	// nodeCredentialsSecret names a like Secret for the nodes, whose key needs only to
	// write. Unset means that they use credentialsSecret.
	NodeCredentialsSecret ObjectName `json:"nodeCredentialsSecret,omitempty"`

	// workloadIdentity uses IRSA or EKS Pod Identity instead of keys. Instance
	// metadata is never used.
	WorkloadIdentity bool `json:"workloadIdentity,omitempty"`

	// caConfigMap names a ConfigMap whose key ca.crt, ca-bundle.crt or service-ca.crt
	// holds a CA to trust besides the public ones.
	CAConfigMap ObjectName `json:"caConfigMap,omitempty"`

	// encryption asks the store to encrypt each object.
	Encryption *Encryption `json:"encryption,omitempty"`

	// maxAge is how long this cluster's runs stay in the bucket. Unset keeps everything.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(h|m|s))+$') && duration(self) >= duration('1s')",message="must be at least 1s, in h, m or s: write 30 days as 720h"
	MaxAge *metav1.Duration `json:"maxAge,omitempty"`
}

// NodeSecret returns the Secret that the nodes use, if any.
func (s *S3Storage) NodeSecret() ObjectName {
	return cmp.Or(s.NodeCredentialsSecret, s.CredentialsSecret)
}

// WithAccessOf returns the same bucket with the credentials and CA of other settings,
// if there are any. A Run keeps its bucket for good, but keys get replaced.
func (s *S3Storage) WithAccessOf(current *S3Storage) *S3Storage {
	merged := s.DeepCopy()
	if current != nil {
		merged.CredentialsSecret, merged.NodeCredentialsSecret = current.CredentialsSecret, current.NodeCredentialsSecret
		merged.WorkloadIdentity, merged.CAConfigMap = current.WorkloadIdentity, current.CAConfigMap
	}
	return merged
}

// ObjectName is the name of an object in the operator's namespace.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type ObjectName string

// Addressing is how a URL names a bucket.
// +kubebuilder:validation:Enum=Auto;Path;VirtualHost
type Addressing string

const (
	// AddressingAuto is VirtualHost for Amazon, Google and Aliyun, and Path elsewhere.
	AddressingAuto Addressing = "Auto"
	// AddressingPath is https://host/bucket/key.
	AddressingPath Addressing = "Path"
	// AddressingVirtualHost is https://bucket.host/key.
	AddressingVirtualHost Addressing = "VirtualHost"
)

// Encryption is server-side encryption.
// +kubebuilder:validation:XValidation:rule="!has(self.kmsKeyID) || self.type == 'SSE-KMS'",message="kmsKeyID needs type SSE-KMS"
type Encryption struct {
	// type is who holds the key: the store, or a key management service.
	// +required
	Type EncryptionType `json:"type"`
	// kmsKeyID is the key for SSE-KMS. Unset means the store's default key.
	// +kubebuilder:validation:MaxLength=2048
	KMSKeyID string `json:"kmsKeyID,omitempty"`
}

// EncryptionType is a kind of server-side encryption.
// +kubebuilder:validation:Enum=SSE-S3;SSE-KMS
type EncryptionType string

// The kinds of encryption.
const (
	EncryptionS3  EncryptionType = "SSE-S3"
	EncryptionKMS EncryptionType = "SSE-KMS"
)
