package bucket

import (
	"context"
	"net"
	"os"
	"path/filepath"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Access says where the keys and the CA for a store are, and how to get to it.
type Access struct {
	// Objects reads Secret and CAConfigMap. It is needed only if one of them is set.
	Objects Objects

	// The keys are the first of these that is set.
	WorkloadIdentity bool
	Secret           v1alpha2.ObjectName
	Credentials      Credentials

	// The certificates of both are trusted, besides the system's.
	CAConfigMap v1alpha2.ObjectName
	CA          []byte

	// Route, if set, is asked once the keys and the CA have been read.
	Route func(ctx context.Context, endpoint string) (Way, error)
}

// Way is how to get to a store. At most one field is set, and with none the store is reached directly.
type Way struct {
	Dial    Dialer
	Gateway *Gateway
}

// Dialer makes a connection to the store, such as through a port-forward.
type Dialer func(context.Context) (net.Conn, error)

// Connect reads the keys and the CA afresh, and opens the bucket with them. It sends
// nothing to the store. A fault in a Secret or ConfigMap is an *ObjectError.
func Connect(ctx context.Context, destination artifact.Destination, access Access) (_ *Bucket, err error) {
	options := Options{Credentials: access.Credentials}
	if options.CA, err = ReadCA(ctx, access.Objects, access.CAConfigMap); err != nil {
		return nil, err
	}
	options.CA = append(options.CA, access.CA...)
	switch {
	case access.WorkloadIdentity:
		options.Credentials, err = WorkloadIdentity()
	case access.Secret != "":
		options.Credentials, err = parse(ctx, access.Objects, Object{Secret, access.Secret}, KeysFrom)
	}
	if err == nil && access.Route != nil {
		var way Way
		way, err = access.Route(ctx, destination.Endpoint)
		options.Dial, options.Gateway = way.Dial, way.Gateway
	}
	if err != nil {
		return nil, err
	}
	return Open(destination, options)
}

// ReadCA returns the certificates in a ConfigMap, or none if no ConfigMap is named.
func ReadCA(ctx context.Context, objects Objects, configMap v1alpha2.ObjectName) ([]byte, error) {
	if configMap == "" {
		return nil, nil
	}
	return parse(ctx, objects, Object{ConfigMap, configMap}, CAFrom)
}

func parse[T any](ctx context.Context, objects Objects, object Object, from func(func(key string) []byte) (T, error)) (value T, _ error) {
	lookup, err := objects.Read(ctx, object)
	if err != nil {
		return value, &ObjectError{Object: object, Err: err}
	}
	if value, err = from(lookup); err != nil {
		return value, &ObjectError{Object: object, InContent: true, Err: err}
	}
	return value, nil
}

// ObjectKind is Secret or ConfigMap.
type ObjectKind string

// The kinds of object that the settings name.
const (
	Secret    ObjectKind = "Secret"
	ConfigMap ObjectKind = "ConfigMap"
)

// Object is a Secret or ConfigMap in the operator's namespace.
type Object struct {
	Kind ObjectKind
	Name v1alpha2.ObjectName
}

// Objects reads Secrets and ConfigMaps. Volumes does so in a pod, and package apiobjects
// through the API server.
type Objects interface {
	// Read returns a function that gives each key's value, or nil for a key that is missing.
	Read(ctx context.Context, object Object) (lookup func(key string) []byte, _ error)
}

// ObjectError says that a Secret or ConfigMap could not be used. Its text is only the
// cause, and the caller names the object in the way that suits its reader.
type ObjectError struct {
	Object
	// InContent says that the object was read, and does not hold what it should.
	InContent bool
	Err       error
}

func (e *ObjectError) Error() string { return e.Err.Error() }
func (e *ObjectError) Unwrap() error { return e.Err }

// Volumes are the directories where a pod has its one Secret and its one ConfigMap mounted.
// An optional volume whose object is missing looks like an object with no keys.
type Volumes map[ObjectKind]string

// Read implements Objects.
func (v Volumes) Read(_ context.Context, object Object) (func(key string) []byte, error) {
	return func(key string) []byte {
		value, _ := os.ReadFile(filepath.Join(v[object.Kind], key))
		return value
	}, nil
}
